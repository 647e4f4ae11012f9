"""JSON objects, one to a line or in an array. Values stay as written, so no number is rounded."""

import json
import re
from collections.abc import Iterator, Sequence

import numpy as np

from heavyhitters.pipelines.plan import limits
from heavyhitters.pipelines.plan.errors import UsageError
from heavyhitters.pipelines.plan.input import Input
from heavyhitters.pipelines.read.fields.numbers import digit_at
from heavyhitters.pipelines.read.fields.text import rewritten
from heavyhitters.pipelines.read.fields.tokens import (
    ARRAY,
    ARRAY_END,
    BACKSLASH,
    COMMA,
    DAMAGED,
    OBJECT,
    OBJECT_END,
    QUOTE,
    SPACE,
    closing_quote,
    scalar_end,
    token,
    unescape,
)
from heavyhitters.pipelines.read.rows import Block, Fault, Rows
from heavyhitters.summaries.columns.jit import (
    Array,
    byte_at,
    inline,
    kernel,
    lowest_bit,
    shift_right,
)
from heavyhitters.summaries.columns.scan import find, matches
from heavyhitters.summaries.columns.strings import Strings, as_bytes, padded, same_bytes

from .base import TextDecoder, faults_of, text_rows
from .json_values import end_of_objects, is_not_by_line, values_of
from .lines import lines_of

_COLON, _DOT, _MINUS, _PLUS, _E = b":.-+e"
_MISSING, _TEXT, _NUMBER, _ESCAPED, _NESTED, _WORD = range(6)  # What a field holds.
_NOT_OBJECT, _BROKEN, _CUT = 1, 2, 3
_REASONS = {
    _NOT_OBJECT: "not a JSON object (a file holds one on each line, or one array of them)",
    _BROKEN: "not valid JSON (each line must hold one whole object)",
    _CUT: "the JSON is cut short, or has a quote or brace too few",
}
_WORDS = {b"null": b""} | {it: it for it in (b"true", b"false", b"NaN", b"Infinity", b"-Infinity")}


class Decoder(TextDecoder):
    def __init__(self, source: Input, wanted: Sequence[str], name: str, head: bytes) -> None:
        super().__init__(source, wanted, name, head)
        spellings = [(slot, it) for slot, field in enumerate(wanted) for it in _spellings(field)]
        if len(spellings) > limits.JSON_NAMES:
            raise UsageError(f"a job can use up to {limits.JSON_NAMES} fields of JSON")
        if not wanted:
            self.known = self.sample_fields(head)
        self.splits = not is_not_by_line(head)
        self.slots = np.array([slot for slot, _ in spellings], np.int64)
        self.spellings = [spelling for _, spelling in spellings]

    @staticmethod
    def sample_fields(head: bytes) -> list[str]:
        values = values_of(as_bytes(head))[0] if is_not_by_line(head) else lines_of(as_bytes(head))
        return _field_names(values[:50])

    def last_row_end(self, data: bytes) -> int:
        return super().last_row_end(data) if self.splits else end_of_objects(as_bytes(data))

    def decode(self, block: Block) -> Rows:
        lines, is_cut = (lines_of(block.data), False) if self.splits else values_of(block.data)
        names = padded(Strings.of(self.spellings))
        found = np.zeros((len(self.wanted), 2, len(lines)), np.int64)
        kinds = np.zeros((len(self.wanted), len(lines)), np.uint8)
        codes = np.empty(len(lines), np.uint8)
        _scan(
            block.data,
            lines.starts,
            lines.ends,
            names.data,
            names.starts,
            names.ends,
            self.slots,
            np.empty((4, limits.JSON_DEPTH), np.int64),
            found,
            kinds,
            codes,
        )
        if is_cut:
            codes[-1] = _CUT
        rows = text_rows(block, lines, {}, faults_of(codes, _REASONS, fatal=_CUT))
        for name, strings, kind in zip(self.wanted, found, kinds, strict=True):
            column, rarest = Strings(block.data, *strings), kind.max(initial=0)
            if rarest == _MISSING:
                rows.absent |= {name}
            elif rarest > _NUMBER:
                column = rewritten(column, np.flatnonzero(kind == _ESCAPED), unescape)
                column = rewritten(column, np.flatnonzero(kind == _WORD), _word)
                odd = np.flatnonzero((kind > _NUMBER) & (column.sizes == 1))
                odd = odd[column.data[column.starts[odd]] == DAMAGED[0]]
                rows.faults.append(Fault(odd, f"{name} is not valid JSON in UTF-8"))
                rows.nested[name] = np.flatnonzero(kind == _NESTED)
            rows.fields[name], rows.literals[name] = column, kind == _NUMBER
        if rows.absent:
            rows.sampled = _field_names(lines[np.flatnonzero(codes == 0)[:50]])
        return rows

    def one_message(self, message: bytes) -> bytes:
        try:
            json.loads(message)
        except ValueError, RecursionError:
            return message
        return message.replace(b"\n", b" ")


def _spellings(name: str) -> set[bytes]:
    """The ways in which JSON writers escape a name."""
    escaped = json.dumps(name)[1:-1]
    upper = re.sub(r"(?<=\\u)[0-9a-f]{4}", lambda digits: digits[0].upper(), escaped)
    forms = (json.dumps(name, ensure_ascii=False)[1:-1], escaped, upper)
    return {form.replace("/", slash).encode() for form in forms for slash in ("/", "\\/")}


def _word(text: bytes) -> bytes:
    return _WORDS.get(text, DAMAGED)


def _field_names(lines: Strings) -> list[str]:
    def paths(value: dict[str, object], prefix: str) -> Iterator[str]:
        for name, inner in value.items():
            yield from (
                paths(inner, f"{prefix}{name}.") if isinstance(inner, dict) else [prefix + name]
            )

    names: dict[str, None] = {}
    for line in lines.to_list():
        try:
            names |= dict.fromkeys(paths(json.loads(line), ""))
        except ValueError, AttributeError, RecursionError:
            continue
    return list(names)


@inline
def _digits_end(data: Array, at: int, end: int) -> int:
    """Beyond `end` if there is no digit here."""
    start = at
    while digit_at(data, at, end) >= 0:
        at += 1
    return at if at > start else end + 1


@inline
def _is_number(data: Array, at: int, end: int) -> bool:
    if at < end and byte_at(data, at) == _MINUS:
        at += 1
    at = _digits_end(data, at, end)
    if at < end and byte_at(data, at) == _DOT:
        at = _digits_end(data, at + 1, end)
    if at + 1 < end and byte_at(data, at) | 32 == _E:
        signed = byte_at(data, at + 1) in (_MINUS, _PLUS)
        at = _digits_end(data, at + (2 if signed else 1), end)
    return at == end


@inline
def _text_end(data: Array, at: int, end: int, base: int, marks: int) -> tuple[int, int, int]:
    """As `closing_quote`. `marks` has the quotes and backslashes of the 64 bytes from `base`."""
    ahead = shift_right(marks, at - base) if at - base < 64 else 0
    if not ahead and at < end:
        base = at
        ahead = marks = matches(data, at, QUOTE) | matches(data, at, BACKSLASH)
    stop = at + lowest_bit(ahead)
    if not (ahead and stop < end and byte_at(data, stop) == QUOTE):
        stop = closing_quote(data, at, end)
    return stop, base, marks


@inline
def _line(
    data: Array,
    at: int,
    end: int,
    names: Array,
    name_starts: Array,
    name_ends: Array,
    slots: Array,
    stack: Array,
    found: Array,
    kinds: Array,
    row: int,
) -> int:
    """Walks one line. `open_names` has a bit for each name that starts with the path so far."""
    at, byte = token(data, at, end)
    if byte != OBJECT:
        return _NOT_OBJECT
    closer, open_names, path_size, depth = OBJECT_END, (1 << slots.size) - 1, 0, 0
    base, marks = at, at - at
    while True:
        fresh = byte != COMMA
        at, byte = token(data, at + 1, end)
        if byte != closer or not fresh:
            slot, inner_names, size = -1, 0, 0
            if closer == OBJECT_END:
                if byte != QUOTE:
                    return _BROKEN
                key = at + 1
                stop, base, marks = _text_end(data, key, end, base, marks)
                size = stop - key
                candidates = open_names
                while candidates:
                    name = np.uint64(lowest_bit(candidates))
                    candidates &= candidates - 1
                    rest = name_starts[name] + path_size
                    beyond = name_ends[name] - rest - size
                    fits = beyond == 0 or (beyond > 0 and byte_at(names, rest + size) == _DOT)
                    if fits and same_bytes(data, key, names, rest, size):
                        if beyond:
                            inner_names |= 1 << int(np.int64(name))
                        else:
                            slot = slots[name]
                at, byte = token(data, key + size + 1, end)
                if byte != _COLON:
                    return _BROKEN
                at, byte = token(data, at + 1, end)
            if byte == OBJECT or byte == ARRAY:  # noqa: SIM109
                if depth == stack.shape[1]:
                    return _BROKEN
                if slot >= 0:
                    found[slot, 0, row], found[slot, 1, row], kinds[slot, row] = at, at, _NESTED
                stack[3, depth] = slot
                stack[0, depth], stack[1, depth], stack[2, depth] = closer, open_names, path_size
                closer, depth = OBJECT_END if byte == OBJECT else ARRAY_END, depth + 1
                open_names, path_size = inner_names if byte == OBJECT else 0, path_size + size + 1
                continue
            if byte == QUOTE:
                start = at + 1
                stop, base, marks = _text_end(data, start, end, base, marks)
                at = stop + 1
            else:
                start, stop = at, scalar_end(data, at, end)
                at = stop
                if start == stop:
                    return _BROKEN
            if slot >= 0:
                if byte == QUOTE:
                    kind = _ESCAPED if find(data, start, stop, BACKSLASH) < stop else _TEXT
                else:
                    while stop > start and byte_at(data, stop - 1) <= SPACE:
                        stop -= 1
                    kind = _NUMBER if _is_number(data, start, stop) else _WORD
                found[slot, 0, row], found[slot, 1, row], kinds[slot, row] = start, stop, kind
            at, byte = token(data, at, end)
        while byte == closer:
            if depth and stack[3, depth - 1] >= 0:
                found[stack[3, depth - 1], 1, row] = at + 1
            at, byte = token(data, at + 1, end)
            if not depth:
                return 0 if at == end else _BROKEN
            depth -= 1
            closer, open_names, path_size = stack[0, depth], stack[1, depth], stack[2, depth]
        if byte != COMMA:
            return _BROKEN


@kernel
def _scan(
    data: Array,
    starts: Array,
    ends: Array,
    names: Array,
    name_starts: Array,
    name_ends: Array,
    slots: Array,
    stack: Array,
    found: Array,
    kinds: Array,
    codes: Array,
) -> None:
    for row in range(starts.size):
        codes[row] = _line(
            data,
            starts[row],
            ends[row],
            names,
            name_starts,
            name_ends,
            slots,
            stack,
            found,
            kinds,
            row,
        )
