"""What every decoder offers. One is made for each input, and may be sent to its readers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO

import numpy as np

from heavyhitters.pipelines.plan.input import Input
from heavyhitters.pipelines.read.fields.tokens import NEWLINE
from heavyhitters.pipelines.read.names import folded
from heavyhitters.pipelines.read.rows import Block, Fault, Field, Rows
from heavyhitters.pipelines.read.wanted import Wanted
from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.scan import split
from heavyhitters.summaries.columns.strings import Strings


class TextDecoder(ABC):
    """Decodes the blocks of one file, given its first bytes. Safe to share between threads."""

    body = 0  # Where the rows start.
    known: Sequence[str] = ()  # The names of all fields, where the format declares them.
    suggests_decimal_comma = False
    splits = True  # Whether a row's start can be found without reading the file from its top.
    has_seen_enough = True  # Whether its first bytes have shown how to read the rest.
    # Where each row names its own fields: gives those that a file's first bytes show.
    sample_fields: Callable[[bytes], list[str]] | None = None

    def __init__(self, source: Input, wanted: Sequence[str], name: str, head: bytes) -> None:
        self.wanted = wanted

    @abstractmethod
    def decode(self, block: Block) -> Rows: ...

    def suits(self, head: bytes) -> bool:
        """Whether it is what another file would get that starts with the same header."""
        return False

    def is_row(self, line: bytes) -> bool:
        """Whether this line is shaped like a row under its header."""
        return False

    def last_row_end(self, data: bytes) -> int:
        """Where the last whole row ends in data that starts a row, or 0."""
        return data.rfind(b"\n") + 1

    def certain_row_end(self, data: bytes) -> int | None:
        """The same for data that starts anywhere, or None if that takes more of what is before."""
        return self.last_row_end(data) or None

    def one_message(self, message: bytes) -> bytes:
        """A message that holds line breaks, as rows."""
        return message

    def left_open(self, data: Array, starts: Array) -> Array:
        """The messages whose last row would run on into the next."""
        return starts[:0]


class FileDecoder(ABC):
    """Decodes a binary format, which has its own way to split."""

    known: Sequence[str] = ()  # The names of all fields, once reading has begun.

    def __init__(self, asked: Wanted, source: str) -> None:
        self.asked, self.source = asked, source

    @property
    def wanted(self) -> list[str]:
        return self.asked.among(self.known)

    @abstractmethod
    def read(self, file: IO[bytes], start: int, stop: int) -> Iterator[Rows]:
        """The rows of the pieces that begin within these bytes."""

    @property
    def present(self) -> list[str]:
        """Those of the wanted fields that this file has."""
        known = set(map(folded, self.known))
        return [name for name in self.wanted if folded(name) in known]

    def filled(self, rows: Rows) -> Rows:
        """A column that only other files have is null in this one."""
        rows.absent = frozenset(self.wanted) - rows.fields.keys()
        rows.fields |= {name: Strings.blank(rows.size) for name in rows.absent}
        rows.sampled = self.known
        return rows


def text_rows(
    block: Block,
    lines: Strings,
    fields: Mapping[str, Field],
    faults: Sequence[Fault] = (),
) -> Rows:
    """`lines` holds each row as it was written."""

    def messages_of(starts: Array) -> Array:
        assert block.messages
        return np.searchsorted(block.messages.starts, starts, "right") - 1

    def positions(starts: Array) -> Iterator[str]:
        if block.messages:
            yield from map(block.messages.position, messages_of(starts).tolist())
        elif block.line is None:
            yield from (f"byte {block.offset + start}" for start in starts.tolist())
        else:
            breaks = split(lines.data[: starts.max(initial=0)], NEWLINE).ends[:-1]
            numbers = block.line + np.searchsorted(breaks, starts)
            yield from (f"line {number}" for number in numbers.tolist())

    def describe(rows: Array) -> Iterable[tuple[str, str]]:
        texts = (line.decode(errors="backslashreplace") for line in lines[rows].to_list())
        return zip(positions(lines.starts[rows]), texts, strict=True)

    rows = Rows(len(lines), dict(fields), block.source, describe, list(faults), saved=block.saved)
    if messages := block.messages:
        one_each = np.array_equal(messages.starts, lines.starts)
        rows.sent = lambda: (
            messages.times if one_each else messages.times[messages_of(lines.starts)]
        )
    return rows


def faults_of(codes: Array, reasons: dict[int, str], fatal: int | None = None) -> list[Fault]:
    """The faults behind a kernel's code for each row, in which 0 is none."""
    if not codes.any():
        return []
    return [
        Fault(np.flatnonzero(codes == code), reason, code == fatal)
        for code, reason in reasons.items()
    ]
