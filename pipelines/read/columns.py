"""What is counted of a block's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.strings import Strings


class Keys(NamedTuple):
    """One ranking's keys and groups: one for each row or, with `owners`, any number."""

    keys: Strings
    groups: Strings | None
    owners: Array | None = None  # The row of each.

    def of_rows(self, kept: slice | Array, size: int) -> Keys:
        owners = None
        if self.owners is not None:
            places, kept = np.full(size, -1), np.arange(size)[kept]
            places[kept] = np.arange(len(kept))
            kept = np.flatnonzero(places[self.owners] >= 0)
            owners = places[self.owners[kept]]
        return Keys(self.keys[kept], None if self.groups is None else self.groups[kept], owners)


@dataclass
class Columns:
    size: int
    rankings: list[Keys]
    weights: Array | None
    times: Array | None
    rows: Array | None = None  # Where these were among the decoded rows, if some fell out.

    def __getitem__(self, kept: slice | Array) -> Columns:
        rows = (np.arange(self.size) if self.rows is None else self.rows)[kept]
        return Columns(
            len(rows),
            [it.of_rows(kept, self.size) for it in self.rankings],
            None if self.weights is None else self.weights[kept],
            None if self.times is None else self.times[kept],
            rows,
        )

    def with_keys(self) -> Array | None:
        """Whether each row has a key in some ranking, or None if all must have."""
        found = np.zeros(self.size, bool)
        for ranking in self.rankings:
            if ranking.owners is None:
                return None
            found[ranking.owners] = True
        return found

    def spread(self, *columns: Array | None) -> Iterator[tuple[Keys, list[Array | None]]]:
        """Each ranking, and these columns of the rows with a value for each of its keys.

        A single value that stands for all the rows stays single.
        """
        for ranking in self.rankings:
            owners = slice(None) if ranking.owners is None else ranking.owners
            yield (
                ranking,
                [it if it is None or len(it) < self.size else it[owners] for it in columns],
            )
