"""What a table says of each key: bounds that hold its true count."""

from dataclasses import dataclass

import numpy as np

from heavyhitters.summaries.columns.index import KeyIndex
from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.strings import Strings, running_total

from .table import CounterSets, SummaryTable


@dataclass(frozen=True, slots=True)
class Bounds:
    """Keys in order of their group."""

    groups: Array
    keys: Strings
    lower: Array
    upper: Array

    def __getitem__(self, rows: Array) -> Bounds:
        return Bounds(self.groups[rows], self.keys[rows], self.lower[rows], self.upper[rows])

    @property
    def counts(self) -> Array:
        """The weight that is there for certain: the bound nearest zero."""
        return np.asarray(np.minimum(np.maximum(self.lower, 0), self.upper))

    def edges(self, groups: int) -> Array:
        return running_total(np.bincount(self.groups, minlength=groups))


@dataclass(frozen=True, slots=True)
class Estimates:
    """All that is known of some groups: the bounds of the keys that they track, and of the rest."""

    bounds: Bounds
    totals: Array
    removed: Array  # The weight of the negative rows.
    offsets: Array  # The most weight that an untracked key has had added, and removed.
    complete: Array  # Whether every key is tracked.

    def __len__(self) -> int:
        return len(self.totals)


def estimates_of(table: SummaryTable) -> Estimates:
    counters, sets = table.counters, table.counters.sets
    if counters.totals[1::2].any() or counters.sizes[1::2].any():
        index = KeyIndex()
        places = index.number(sets >> 1, counters.keys)
        seen, upper = _by_sign(counters, index.tags, places)
        bounds = _net(index.tags, index.keys(np.arange(index.size)), seen, upper)
    else:
        bounds = Bounds(sets >> 1, counters.keys, counters.seen, _uppers(counters, sets))
    return Estimates(
        bounds=bounds,
        totals=counters.totals[::2] - counters.totals[1::2],
        removed=counters.totals[1::2],
        offsets=counters.offsets.reshape(-1, 2),
        complete=counters.dropped[::2] + counters.dropped[1::2] == 0,
    )


def bounds_of(table: SummaryTable, groups: Array, keys: Strings) -> Bounds:
    """The bounds of these distinct keys, tracked or not, tightened by any sketches."""
    counters, index = table.counters, KeyIndex()
    index.number(groups, keys)
    seen, upper = _by_sign(counters, groups, index.find(counters.sets >> 1, counters.keys))
    for number, sketch in counters.sketches.items():
        group, sign = divmod(number, 2)
        rows = slice(*np.searchsorted(groups, [group, group + 1]))
        sketched = seen[rows, sign] + sketch.estimate_column(keys[rows])
        upper[rows, sign] = np.minimum(upper[rows, sign], sketched)
    return _net(groups, keys, seen, upper)


def _uppers(counters: CounterSets, sets: Array) -> Array:
    is_fractional = counters.seen.dtype.kind == "f"
    return counters.seen + slack_of(counters.offsets[sets], counters.decremented, is_fractional)


def slack_of[Number: (float, Array)](
    offset: Number, decremented: Number, is_fractional: bool
) -> Number:
    """How far a key's true count may be above what its counter has seen."""
    slack = offset - decremented
    # The two sums may round differently for an exact key.
    return slack * (slack > offset * 1e-12) if is_fractional else slack


def _by_sign(counters: CounterSets, groups: Array, places: Array) -> tuple[Array, Array]:
    """The least and most weight added and removed. `places` maps counters to keys, or to -1."""
    sets, found = counters.sets, places >= 0
    upper = counters.offsets.reshape(-1, 2)[groups]
    seen = np.zeros_like(upper)
    where = places[found], sets[found] & 1
    seen[where], upper[where] = counters.seen[found], _uppers(counters, sets)[found]
    return seen, upper


def _net(groups: Array, keys: Strings, seen: Array, upper: Array) -> Bounds:
    return Bounds(groups, keys, seen[:, 0] - upper[:, 1], upper[:, 0] - seen[:, 1])
