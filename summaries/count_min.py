"""The count-min sketch (Cormode and Muthukrishnan, 2005).

It is `depth` rows of `width` counters. While no key's true count is negative, with total weight N:

    true <= estimate,  and  estimate <= true + 2N/width  except with probability 2^-depth.

    add       adds the weight to one cell in each row, chosen by the key's hash   (`_absorb`)
    estimate  takes the least of those cells                                      (`_least`)
    merge     adds two sketches cell by cell                                      (`merge`)
"""

from __future__ import annotations

import math
from typing import Self

import mmh3
import numpy as np

from . import envelope
from .batches import Column
from .columns.jit import ABSENT, Array, kernel, shift_right
from .columns.murmur import murmur
from .columns.strings import Strings
from .columns.weights import Weight, add_at, plain, total_of
from .keys import Key, common_kind, encode, kind_of
from .summary import Summary, whole_number

MAX_CELLS = 1 << 27
MAX_DEPTH = 64
_MIXER = 0x9E3779B97F4A7C15 - 2**64
_RUN = 8192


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
        common_kind(self._kind, kind_of(key))
        self._flush()
        hashes = np.array(mmh3.hash64(encode(key), self.seed), np.int64).reshape(2, 1)
        return plain(self._least(hashes)[0])

    def estimate_many(self, keys: Column) -> Array:
        """The estimates as a NumPy array, in the order of the keys."""
        return np.concatenate([ABSENT, *map(self.estimate_column, self._asked(keys))])

    def estimate_column(self, keys: Strings) -> Array:
        return self._least(murmur(keys, self.seed))

    def add_column(self, keys: Strings, weights: Array) -> None:
        """Counts keys that are bytes already, with weights that are not negative."""
        self._admit("", total_of(weights), 0)
        self._absorb(keys, weights)

    def cells_of(self, keys: Strings) -> Array:
        """For each row of the sketch, each key's cell, numbered row after row."""
        return self._place(murmur(keys, self.seed))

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
        if other._cells is None:
            self._spread()
            self._counters = self._counters + other._counters
        else:
            self._add_to_cells(other._cells, other._counters)

    def to_bytes(self) -> bytes:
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

    def _place(self, hashes: Array) -> Array:
        cells = np.empty((self.depth, hashes.shape[1]), np.int64)
        _place(hashes, self.width, cells)
        return cells

    def _least(self, hashes: Array) -> Array:
        cells = self._place(hashes)
        if self._cells is None:
            values = self._counters[cells]
        elif len(self._cells):
            places = np.searchsorted(self._cells, cells).clip(max=len(self._cells) - 1)
            values = np.where(self._cells[places] == cells, self._counters[places], 0)
        else:
            values = np.zeros_like(cells)
        return np.asarray(values.min(axis=0))


@kernel
def _place(hashes: Array, width: int, cells: Array) -> None:
    for row in range(cells.shape[0]):
        for key in range(cells.shape[1]):
            # Without the shift, keys that meet in two rows would tend to meet in all of them.
            mixed = hashes[0, key] + row * hashes[1, key]
            mixed = (mixed ^ shift_right(mixed, 32)) * _MIXER
            cells[row, key] = row * width + shift_right(shift_right(mixed, 32) * width, 32)
