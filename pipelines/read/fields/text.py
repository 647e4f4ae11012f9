"""Columns of text: from typed arrays, checked as UTF-8, and several joined into one key."""

import json
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.summaries.columns.index import KeyIndex
from heavyhitters.summaries.columns.jit import ABSENT, Array, copy_bytes, kernel
from heavyhitters.summaries.columns.repeats import Coded
from heavyhitters.summaries.columns.strings import Strings, as_bytes, running_total, short_words

type Label = str | tuple[str | None, ...] | None

# Fields are joined by a zero byte, and a zero within one gets 0xFF after it, which UTF-8 never
# has. So joined keys stay distinct, and sort field by field.
_ZERO, _ESCAPED_ZERO = b"\0", b"\0\xff"
_TOP_BITS = 0x8080808080808080 - 2**64
_SLOT, _MINUS = 20, ord("-")
_QUADS = (np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10 + ord("0")).astype(np.uint8).ravel()


def distinct(column: Strings) -> tuple[list[bytes], Array]:
    """The distinct values, and which of them each row has."""
    index = KeyIndex()
    numbers = index.number(ABSENT, column)
    return index.keys(np.arange(index.size)).to_list(), numbers


def rewritten(column: Strings, rows: Array, rewrite: Callable[[bytes], bytes]) -> Strings:
    """With these rows changed, by one call for each distinct value."""
    if not len(rows):
        return column
    values, numbers = distinct(column[rows])
    return column.replaced(rows, Strings.of([rewrite(value) for value in values])[numbers])


def filled(column: Strings, value: bytes) -> Strings:
    """With this in place of the empty values."""
    empty = np.flatnonzero(column.sizes == 0)
    if len(empty) == len(column):
        return Strings.of([value]).repeated(len(column))
    return rewritten(column, empty, lambda _: value)


def as_text(column: Strings | pa.Array) -> Strings:
    """Typed values as a text file would spell them. Null is empty."""
    if isinstance(column, Strings):
        return column
    kind = column.type
    if pa.types.is_dictionary(kind):
        values, codes = dictionary_of(column)
        return Coded(as_text(values), codes)
    if pa.types.is_floating(kind) or pa.types.is_timestamp(kind):
        coded = column.dictionary_encode()
        texts = pa.array(_spell(coded.dictionary), pa.string())
        return as_text(pa.DictionaryArray.from_arrays(coded.indices, texts))
    if (integers := plain_integers(column)) is not None:
        return _spell_integers(integers)
    if isinstance(kind, pa.BaseExtensionType):  # Such as UUIDs.
        return Strings.of([b"" if it is None else str(it).encode() for it in column.to_pylist()])
    binary = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
    if kind != pa.string() and not any(test(kind) for test in binary):
        column = column.cast(pa.large_string())
    return Strings.from_arrow(column)


def dictionary_of(column: pa.DictionaryArray) -> tuple[pa.Array, Array]:
    """Its values, with null among them, and which of them each row has."""
    values, codes = column.dictionary, column.indices.cast(pa.int32())
    if codes.null_count:
        codes = codes.fill_null(len(values))
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    places = codes.to_numpy()
    if len(places) and places.view(np.uint32).max() >= len(values):  # Kernels check no bounds.
        raise JobError("a column is damaged: it refers to values that its dictionary lacks")
    return values, places


def plain_integers(column: Strings | pa.Array) -> Array | None:
    """As int64, if it is a typed column of them with no null."""
    if isinstance(column, Strings) or column.null_count:
        return None
    is_integer = pa.types.is_signed_integer(column.type)
    return column.cast(pa.int64()).to_numpy() if is_integer else None


def arrow_text(column: Strings, present: Array | None = None) -> pa.Array:
    """Null where it is not `present`, which by default is where it is empty."""
    text = column.to_arrow(pa.large_string())
    present = column.starts < column.ends if present is None else present
    if present.all():
        return text
    valid = pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.Array.from_buffers(text.type, len(text), [valid, *text.buffers()[1:]])


def spelled(value: object) -> bytes:
    """One of Python's, as a text file would have it."""
    if value is None or isinstance(value, bytes):
        return value or b""
    text = json.dumps(value, default=str) if isinstance(value, bool | list | dict) else str(value)
    return text.encode(errors="surrogateescape")


def _spell(values: pa.Array) -> list[str]:
    if pa.types.is_floating(values.type):
        return [str(value) if value == value else "" for value in values.to_numpy()]
    zone = "Z" if values.type.tz else ""
    texts = np.datetime_as_string(values.to_numpy()).tolist()
    return [(text.rstrip("0").rstrip(".") if "." in text else text) + zone for text in texts]


def _spell_integers(values: Array) -> Strings:
    """Several times faster than Arrow's cast, as each number has a slot of its own."""
    digits, starts = np.full(len(values) * _SLOT, _MINUS, np.uint8), np.empty(len(values), np.int64)
    _write_digits(values, _QUADS, digits, starts)
    return Strings(as_bytes(digits), starts, np.arange(_SLOT, len(digits) + 1, _SLOT))


@kernel
def _write_digits(values: Array, quads: Array, digits: Array, starts: Array) -> None:
    for row in range(values.size):
        at, rest = (row + 1) * _SLOT, np.uint64(abs(values[row]))
        while True:
            rest, quad = rest // np.uint64(10_000), np.int64(rest % np.uint64(10_000))
            at -= 4
            copy_bytes(digits, at, quads, quad * 4, 4)
            if not rest:
                break
        at += 0 if quad >= 1000 else 1 if quad >= 100 else 2 if quad >= 10 else 3
        digits[at - 1] = _MINUS
        starts[row] = at - 1 if values[row] < 0 else at


def not_utf8(column: Strings) -> Array:
    """The rows that are not valid UTF-8."""
    if column.data.max(initial=0) < 128:
        return ABSENT
    if isinstance(column, Coded):
        damaged = not_utf8(column.values)
        return np.flatnonzero(np.isin(column.codes, damaged)) if len(damaged) else ABSENT
    rows = np.empty(len(column) + 1, np.int64)
    rows = rows[: _beyond_ascii(column.data, column.starts, column.ends, rows)]
    try:
        column[rows].to_arrow(pa.large_string()).validate(full=True)
    except pa.ArrowInvalid:
        values, numbers = distinct(column[rows])
        damaged = np.array([value.decode(errors="ignore").encode() != value for value in values])
        return np.asarray(rows[damaged[numbers]])
    return ABSENT


@kernel
def _beyond_ascii(data: Array, starts: Array, ends: Array, rows: Array) -> int:
    found = 0
    for row in range(starts.size):
        bits = 0
        for at in range(starts[row], ends[row], 16):
            low, high = short_words(data, at, min(ends[row] - at, 16))
            bits |= low | high
        rows[np.uint64(found)] = row
        found += 1 if bits & _TOP_BITS else 0
    return found


def joined(columns: Sequence[Strings]) -> Strings:
    if len(columns) == 1:
        return columns[0]
    return concatenated([_escaped(column) for column in columns], zeros=1)


def concatenated(columns: Sequence[Strings], zeros: int = 0) -> Strings:
    """Each row's strings in one, with so many zero bytes between them."""
    between = zeros * (len(columns) - 1)
    edges = running_total(sum((it.sizes for it in columns[1:]), columns[0].sizes + between))
    target, places = np.zeros(edges[-1], np.uint8), edges[:-1]
    for column in columns:
        column.copy_to(target, places)
        places = places + column.sizes + zeros
    return Strings(as_bytes(target), edges[:-1], edges[1:])


def _escaped(column: Strings) -> Strings:
    if column.data.min(initial=1):
        return column
    return Strings.from_arrow(pc.replace_substring(column.to_arrow(), _ZERO, _ESCAPED_ZERO))


def labels(column: Strings, fields: int) -> Sequence[Label]:
    """Undoes `joined`. Empty text is None."""
    if fields <= 1:
        return [text or None for text in column.to_arrow(pa.large_string()).to_pylist()]
    return [
        tuple(
            part.replace(b"\xff", _ZERO).decode() or None
            for part in value.replace(_ESCAPED_ZERO, b"\xff").split(_ZERO)
        )
        for value in column.to_list()
    ]
