"""What decoders take and give: blocks of bytes, and rows of fields."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.strings import Strings

type Field = Strings | pa.Array  # Text, or typed values.


class Fault(NamedTuple):
    """Rows that cannot be read. A fatal fault casts doubt on others, and ends a bounded job."""

    rows: Array
    reason: str
    fatal: bool = False


def among(faults: Iterable[Fault], chosen: Array) -> list[Fault]:
    """As far as they are in the rows for which `chosen` is true."""
    return [fault._replace(rows=fault.rows[chosen[fault.rows]]) for fault in faults]


@dataclass
class Messages:
    """Where each message in a block starts, when it was sent, and what to call it."""

    starts: Array
    times: Array
    position: Callable[[int], str]


@dataclass
class Block:
    """Whole rows of text."""

    data: Array
    source: str
    offset: int = 0
    line: int | None = None  # Known where the file was read from its top.
    messages: Messages | None = None
    saved: bool = False  # Whether the saved folder has these rows already.


@dataclass
class Rows:
    """The fields that the job uses, as text or as typed Arrow arrays."""

    size: int
    fields: dict[str, Field]
    source: str
    describe: Callable[[Array], Iterable[tuple[str, str]]]  # The position and text of some rows.
    faults: list[Fault] = field(default_factory=list)
    sent: Callable[[], Array] | None = None  # Each row's message time.
    # By field, the rows whose text is a number of the format's own, which has a decimal point.
    literals: dict[str, Array] = field(default_factory=dict)
    nested: dict[str, Array] = field(default_factory=dict)  # The rows with JSON's lists or objects.
    unmatched: Array | None = None  # Whether each row is a line that `--pattern` leaves out.
    absent: frozenset[str] = frozenset()  # Fields that no row here has,
    sampled: Sequence[str] = ()  # and some that they do have.
    saved: bool = False  # As for a block.

    def repeated(self, rows: Array, names: Iterable[str]) -> Rows:
        """These fields of these rows, which may each be given several times."""
        found = Rows(len(rows), {}, self.source, lambda some: self.describe(rows[some]))
        for name in names:
            column = self.fields[name]
            found.fields[name] = column[rows] if isinstance(column, Strings) else column.take(rows)
            if name in self.literals:
                found.literals[name] = self.literals[name][rows]
            if name in self.nested:
                found.nested[name] = np.flatnonzero(np.isin(rows, self.nested[name]))
        return found
