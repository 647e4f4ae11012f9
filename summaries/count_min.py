"""The count-min sketch (Cormode and Muthukrishnan, 2005).

It is `depth` rows of `width` counters. While no key's true count is negative, with total weight N:

    true <= estimate,  and  estimate <= true + 2N/width  except with probability 2^-depth.

    add       adds the weight to one cell in each row, chosen by the key's hash   (`_absorb`)
    estimate  takes the least of those cells                                      (`_least`)
    merge     adds two sketches cell by cell                                      (`merge`)
"""

import math
from typing import Self

import mmh3
import numpy as np

from . import envelope
from .batches import Column
from .columns.jit import ABSENT, Array, inline, kernel, shift_right
from .columns.murmur import murmur
from .columns.strings import Strings
from .columns.weights import Weight, add_at, plain, total_of
from .keys import Key, encode
from .summary import Summary, whole_number

MAX_CELLS = 1 << 27
MAX_DEPTH = 64
_MIXER = 0x9E3779B97F4A7C15 - 2**64
_RUN = 8192
_SINGLY = 16  # Keys that are counted sooner one by one than as a column.


class CountMinSketch(Summary):
    """Estimates the count of any key, never too low. Negative weights are retractions."""

    __slots__ = ("_cells", "_counters", "_shape")
    _takes_negative = True

    def __init__(self, width: int = 2**14, depth: int = 5, seed: int = 0) -> None:
        super().__init__()
        depth = whole_number("depth", depth, 1, MAX_DEPTH)
        width = whole_number("width", width, 1, MAX_CELLS // depth)
        self._shape = width, depth, whole_number("seed", seed, 0, 2**32 - 1)
        # While few cells are in use, `_cells` lists them in order. None means all of them.
        self._cells: Array | None = ABSENT
        self._counters: Array = ABSENT

    @classmethod
    def for_error(cls, epsilon: float, delta: float, seed: int = 0) -> Self:
        """A sketch that is off by more than `epsilon * total` with probability at most `delta`."""
        if not (0 < epsilon < 1 and 0 < delta < 1):
            raise ValueError("epsilon and delta must lie between 0 and 1")
        return cls(math.ceil(2 / epsilon), math.ceil(-math.log2(delta)), seed)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Width, depth and seed, which must agree for a merge."""
        return self._shape

    @property
    def width(self) -> int:
        return self._shape[0]

    @property
    def depth(self) -> int:
        return self._shape[1]

    @property
    def seed(self) -> int:
        return self._shape[2]

    @property
    def error(self) -> float:
        """What an estimate exceeds the truth by at most, except with probability `2**-depth`."""
        return 2 * self.total / self.width

    @property
    def nbytes(self) -> int:
        return self._counters.nbytes * (1 if self._cells is None else 2)

    def estimate(self, key: Key) -> Weight:
        if type(key) is not self._trusted:
            key = self._asked_one(key)
        if self._waiting:
            self._flush()
        width, depth, seed = self._shape
        first, second = mmh3.hash64(encode(key), seed)
        return plain(_least_of_one(first, second, width, depth, self._listed(), self._counters))

    def estimate_many(self, keys: Column) -> Array:
        """The estimates as a NumPy array, in the order of the keys."""
        return np.concatenate([ABSENT, *map(self.estimate_column, self._asked(keys))])

    def estimate_column(self, keys: Strings) -> Array:
        least = np.empty(len(keys), self._counters.dtype)
        hashes = murmur(keys, self.seed)
        _least_of_each(hashes, self.width, self.depth, self._listed(), self._counters, least)
        return least

    def add_column(self, keys: Strings, weights: Array) -> None:
        """Counts keys that are bytes already, with weights that are not negative."""
        self._admit("", total_of(weights), 0)
        self._absorb(keys, weights)

    def cells_of(self, keys: Strings) -> Array:
        """For each row of the sketch, each key's cell, numbered row after row."""
        cells = np.empty((self.depth, len(keys)), np.int64)
        _place(murmur(keys, self.seed), self.width, cells)
        return cells

    def used_cells(self) -> tuple[Array, Array]:
        """The cells that are not zero, and their counters."""
        self._flush()
        used = np.flatnonzero(self._counters)
        return used if self._cells is None else self._cells[used], self._counters[used]

    def merge(self, other: Self) -> None:
        if isinstance(other, CountMinSketch) and other.shape != self.shape:
            raise ValueError(
                f"sketches of different width, depth or seed cannot merge: "
                f"{self.shape} and {other.shape}"
            )
        self._admit_summary(other)
        other._flush()
        if other._cells is None:
            self._spread()
            self._counters = self._counters + other._counters
        else:
            self._add_to_cells(other._cells, other._counters)

    def to_bytes(self) -> bytes:
        self._flush()
        state = {**self._state(), "shape": self.shape}
        dense = self._cells is None and np.count_nonzero(self._counters) * 4 > len(self._counters)
        return envelope.pack(b"C", state, [self._counters] if dense else self.used_cells())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with envelope.unpack(b"C", data) as (state, columns):
            sketch = cls(*state["shape"])
            sketch._restore(state)
            size = sketch.width * sketch.depth
            sketch._counters = envelope.widen(columns[-1])
            sketch._cells = cells = columns[0].astype(np.int64) if len(columns) > 1 else None
            envelope.require(len(sketch._counters) == (size if cells is None else len(cells)))
            if cells is not None:
                envelope.require((np.diff(cells, prepend=-1, append=size) > 0).all())
            return sketch

    def __repr__(self) -> str:
        return (
            f"CountMinSketch(width={self.width}, depth={self.depth}, seed={self.seed}, "
            f"total={self.total})"
        )

    def _blank(self) -> Self:
        return type(self)(*self.shape)

    def _flush(self) -> None:
        is_few = len(self._waiting) <= _SINGLY and self._cells is None
        if not is_few or float in map(type, self._weights.values()):
            super()._flush()
            return
        (keys, weights), (width, depth, seed) = self._take_waiting(), self._shape
        for place, key in enumerate(keys):
            first, second = mmh3.hash64(encode(key), seed)
            _add_one(first, second, width, depth, self._counters, weights.get(place, 1))

    def _absorb(self, keys: Strings, weights: Array | None) -> None:
        for start in range(0, len(keys), _RUN):
            run = slice(start, start + _RUN)
            repeated = None if weights is None else np.tile(weights[run], self.depth)
            self._add_to_cells(self.cells_of(keys[run]).ravel(), repeated)

    def _add_to_cells(self, cells: Array, weights: Array | None) -> None:
        if weights is not None and weights.dtype.kind == "f":
            self._counters = self._counters.astype(np.float64, copy=False)
        if (len(self._counters) + len(cells)) * 16 > self.width * self.depth:
            self._spread()
        if self._cells is not None:
            before = len(self._cells)
            self._cells, places = np.unique(np.append(self._cells, cells), return_inverse=True)
            counters = np.zeros(len(self._cells), self._counters.dtype)
            counters[places[:before]] = self._counters
            self._counters, cells = counters, places[before:]
        add_at(self._counters, cells, weights)

    def _spread(self) -> None:
        if self._cells is not None:
            table = np.zeros(self.width * self.depth, self._counters.dtype)
            table[self._cells] = self._counters
            self._cells, self._counters = None, table

    def _listed(self) -> Array:
        return ABSENT if self._cells is None else self._cells


@inline
def _cell(first: int, second: int, row: int, width: int) -> int:
    # Without the shift, keys that meet in two rows would tend to meet in all of them.
    mixed = first + row * second
    mixed = (mixed ^ shift_right(mixed, 32)) * _MIXER
    return row * width + shift_right(shift_right(mixed, 32) * width, 32)


@inline
def _counter(cell: int, listed: Array, counters: Array) -> Weight:
    if counters.size > listed.size:  # It has every cell.
        counter: Weight = counters[cell]
        return counter
    low, high = 0, listed.size
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if listed[middle] < cell else (low, middle)
    return counters[low] if low < listed.size and listed[low] == cell else 0


@inline
def _least(
    first: int, second: int, width: int, depth: int, listed: Array, counters: Array
) -> Weight:
    least = _counter(_cell(first, second, 0, width), listed, counters)
    for row in range(1, depth):
        least = min(least, _counter(_cell(first, second, row, width), listed, counters))
    return least


@kernel
def _least_of_one(
    first: int, second: int, width: int, depth: int, listed: Array, counters: Array
) -> Weight:
    return _least(first, second, width, depth, listed, counters)


@kernel
def _least_of_each(
    hashes: Array, width: int, depth: int, listed: Array, counters: Array, least: Array
) -> None:
    for key in range(least.size):
        least[key] = _least(hashes[0, key], hashes[1, key], width, depth, listed, counters)


@kernel
def _add_one(
    first: int, second: int, width: int, depth: int, counters: Array, weight: Weight
) -> None:
    for row in range(depth):
        counters[_cell(first, second, row, width)] += weight


@kernel
def _place(hashes: Array, width: int, cells: Array) -> None:
    for row in range(cells.shape[0]):
        for key in range(cells.shape[1]):
            cells[row, key] = _cell(hashes[0, key], hashes[1, key], row, width)
