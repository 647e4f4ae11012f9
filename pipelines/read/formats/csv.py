"""Delimited text, as RFC 4180 has it and as spreadsheets save it.

A quote opens a field only at its start, and is ordinary text anywhere else.
"""

from collections.abc import Sequence

import numpy as np

from heavyhitters.pipelines.plan import limits
from heavyhitters.pipelines.plan.input import Input
from heavyhitters.pipelines.read.fields.text import rewritten
from heavyhitters.pipelines.read.fields.tokens import (
    BACKSLASH,
    NEWLINE,
    QUOTE,
    RETURN,
    SPACE,
    skip_spaces,
)
from heavyhitters.pipelines.read.names import place_of
from heavyhitters.pipelines.read.rows import Block, Rows
from heavyhitters.summaries.columns.jit import Array, byte_at, inline, kernel, lowest_bit
from heavyhitters.summaries.columns.scan import count_byte, find, find_either, matches
from heavyhitters.summaries.columns.strings import Strings, as_bytes, same_bytes

from .base import TextDecoder, faults_of, text_rows
from .csv_header import find_header, table_rows
from .slots import Slots

type _Table = tuple[bool, bool, Array, Array]
type _Found = tuple[Array, Array, Array, Array]

_HASH = ord("#")
_EXTRA, _UNCLOSED, _BACKSLASHED = 1, 2, 3
_REASONS = {
    _EXTRA: "more fields than the header has (is --delimiter right?)",
    _UNCLOSED: "a quote is never closed (if quotes are ordinary text here, add --no_quotes)",
    _BACKSLASHED: 'a quote is escaped with a backslash (CSV doubles it: export with "" for \\")',
}


class Decoder(TextDecoder):
    def __init__(self, source: Input, wanted: Sequence[str], name: str, head: bytes) -> None:
        super().__init__(source, wanted, name, head)
        header = find_header(source, wanted, name, head)
        self.known, self.body = header.names, header.end
        self.suggests_decimal_comma = header.delimiter == ";"
        places = {field: place_of(field, header.names, name) for field in wanted}
        self.slots = Slots(places, len(header.names))
        self.header = header.line if len(header.names) > 1 else b""
        self.quotes = not source.no_quotes
        self.trailing, self.commented = header.trailing, header.commented
        self.dialect = ord(header.delimiter), header.padded
        self.has_seen_enough = not self.header or header.delimiter.encode() in head

    def decode(self, block: Block) -> Rows:
        most = count_byte(block.data, NEWLINE) + 1
        lines = np.empty((2, most), np.int64)
        found = np.empty((self.slots.count, 2, most), np.int64)
        codes, escapes = np.empty((2, most), np.uint8)
        table = self.trailing, self.commented, as_bytes(self.header), self.slots.numbers
        size = _scan(block.data, *self.dialect, self.quotes, table, (lines, found, codes, escapes))
        fields = self.slots.fields(block.data, found[:, :, :size])
        if len(rows := escapes[:size].nonzero()[0]):
            fields = {name: _unescaped(column, rows) for name, column in fields.items()}
        faults = faults_of(codes[:size], _REASONS, fatal=_UNCLOSED)
        return text_rows(block, Strings(block.data, *lines[:, :size]), fields, faults)

    def suits(self, head: bytes) -> bool:
        first_row = head[self.body : head.find(b"\n", self.body)].rstrip(b" \r")
        plain = not (self.trailing or self.commented or self.header.startswith(b"#"))
        return plain and bool(first_row) and first_row[-1] != self.dialect[0]

    def is_row(self, line: bytes) -> bool:
        widths = (
            len(row.names) for row in table_rows([line], chr(self.dialect[0]), not self.quotes)
        )
        return next(widths, 0) == len(self.known) + (1 if self.trailing else 0)

    def last_row_end(self, data: bytes) -> int:
        if not self.quotes or b'"' not in data:
            return super().last_row_end(data)
        tail = max(len(data) - 4096, 0)
        if tail and (end := self.certain_row_end(data[tail:])):
            return tail + end
        return _last_row_end(as_bytes(data), 0, False, *self.dialect)

    def left_open(self, data: Array, starts: Array) -> Array:
        is_open = np.zeros(len(starts), np.uint8)
        if self.quotes:
            _find_open(data, starts, *self.dialect, is_open)
        return np.flatnonzero(is_open)

    def certain_row_end(self, data: bytes) -> int | None:
        """After a line break we are at a row's start or inside quotes. Both are tried."""
        start = data.find(b"\n") + 1
        if not self.quotes or not start:
            return super().last_row_end(data) or None
        if b'"' not in data:  # Quotes left open for longer than this fail the job anyway.
            return super().last_row_end(data) if len(data) > limits.ROW_BYTES else None
        outside, inside = (
            _last_row_end(as_bytes(data), start, quoted, *self.dialect) for quoted in (False, True)
        )
        if outside == inside or (not inside and len(data) > limits.ROW_BYTES):
            return outside
        return None


@inline
def _closing_quote(data: Array, at: int) -> tuple[int, bool]:
    """The quote that ends a field, and whether doubled ones came before it."""
    doubled = False
    while True:
        at = find(data, at, data.size, QUOTE)
        if at + 1 >= data.size or byte_at(data, at + 1) != QUOTE:
            return at, doubled
        at, doubled = at + 2, True


@inline
def _has_backslashed_quote(data: Array, at: int, end: int) -> bool:
    while at < end:
        at = find(data, at, end, BACKSLASH) + 1
        if at < end and byte_at(data, at) == QUOTE:
            return True
    return False


@kernel
def _last_row_end(data: Array, start: int, quoted: bool, delimiter: int, padded: bool) -> int:
    at, last = (_closing_quote(data, start)[0] + 1, 0) if quoted else (start, start)
    while at < data.size:
        at = find_either(data, at, data.size, QUOTE, NEWLINE)
        if at == data.size:
            break
        if byte_at(data, at) == NEWLINE:
            last = at + 1
        else:
            before = at - 1
            while padded and before >= 0 and byte_at(data, before) == SPACE:
                before -= 1
            if before < 0 or byte_at(data, before) == delimiter or byte_at(data, before) == NEWLINE:
                at = _closing_quote(data, at + 1)[0]
        at += 1
    return last


@kernel
def _find_open(data: Array, starts: Array, delimiter: int, padded: bool, is_open: Array) -> None:
    for message in range(starts.size - 1):
        text = data[starts[message] : starts[message + 1]]
        is_open[message] = _last_row_end(text, 0, False, delimiter, padded) < text.size


def _unescaped(column: Strings, rows: Array) -> Strings:
    """A field with doubled quotes is marked by its ends being exchanged."""
    starts, ends = column.starts, column.ends
    ordered = Strings(column.data, np.minimum(starts, ends), np.maximum(starts, ends))
    escaped = rows[starts[rows] > ends[rows]]
    return rewritten(ordered, escaped, lambda text: text.replace(b'""', b'"'))


@kernel
def _scan(
    data: Array, delimiter: int, padded: bool, quotes: bool, table: _Table, into: _Found
) -> int:
    if padded or (quotes and find(data, 0, data.size, QUOTE) < data.size):
        return _rows(data, delimiter, padded, quotes, table, into)
    # With constants, the compiler leaves out two fifths of the work.
    return _rows(data, delimiter, False, False, table, into)


@inline
def _rows(
    data: Array, delimiter: int, padded: bool, quotes: bool, table: _Table, into: _Found
) -> int:
    trailing, commented, header, slots = table
    lines, found, codes, escapes = into
    size = data.size
    at = base = rows = 0
    bits = matches(data, base, delimiter) | matches(data, base, NEWLINE)  # Separators ahead.
    while at < size:
        row, first = np.uint64(rows), at
        column = filled = code = escaped = line_end = start = end = 0
        last = False
        while not last:
            while padded and at < size and byte_at(data, at) == SPACE:
                at += 1
            closing, doubled = -1, False
            if quotes and at < size and byte_at(data, at) == QUOTE:
                closing, doubled = _closing_quote(data, at + 1)
                after = skip_spaces(data, closing + 1, size)
                if closing == size or not (
                    after == size
                    or byte_at(data, closing + 1) == delimiter
                    or byte_at(data, after) == delimiter
                    or byte_at(data, after) == NEWLINE
                ):
                    line_break = find(data, at, closing, NEWLINE)
                    if _has_backslashed_quote(data, at, min(line_break + 1, closing + 1, size)):
                        code, closing = _BACKSLASHED, min(line_break - 1, closing)
                    elif closing == size or line_break < closing:
                        code, closing = _UNCLOSED, line_break - 1
                    base, closing = closing + 1, -1  # Such as `"Weird" Al`, kept as written.
                else:
                    base = closing + 1
                bits = matches(data, base, delimiter) | matches(data, base, NEWLINE)
            while not bits and base + 64 < size:
                base += 64
                bits = matches(data, base, delimiter) | matches(data, base, NEWLINE)
            start, end = at, min(base + lowest_bit(bits), size)
            bits &= bits - 1
            at = end + 1
            if end == size or byte_at(data, end) == NEWLINE:
                last = True
                if end > start and byte_at(data, end - 1) == RETURN:
                    end -= 1
                line_end = end
            if closing >= 0:
                start, end = start + 1, closing
                if slots.size == 1:  # In a table of one column, only quotes mark an empty row.
                    filled += 1
            while padded and closing < 0 and end > start and byte_at(data, end - 1) == SPACE:
                end -= 1
            filled += end - start
            if column < slots.size and slots[np.uint64(column)] >= 0:
                slot = np.uint64(slots[np.uint64(column)])
                if doubled and closing >= 0:
                    start, end, escaped = end, start, 1
                found[slot, 0, row], found[slot, 1, row] = start, end
            column += 1
        if not filled or (column == 1 and skip_spaces(data, first, line_end) == line_end):
            continue
        if line_end - first == header.size and same_bytes(data, first, header, 0, header.size):
            continue  # Files were concatenated.
        if commented and byte_at(data, first) == _HASH:
            continue
        if trailing and column == slots.size + 1 and start == end:
            column -= 1
        for missing in range(column, slots.size):
            if slots[missing] >= 0:
                found[slots[missing], 0, row] = found[slots[missing], 1, row] = 0
        lines[0, row], lines[1, row] = first, line_end
        if not code and column > slots.size:
            backslashed = quotes and _has_backslashed_quote(data, first, line_end)
            code = _BACKSLASHED if backslashed else _EXTRA
        codes[row], escapes[row] = code, escaped
        rows += 1
    return rows
