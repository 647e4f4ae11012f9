"""Numbers, however a spreadsheet spells them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heavyhitters.pipelines.read.rows import Field
from heavyhitters.summaries.columns.jit import Array, byte_at, inline, kernel, word_at
from heavyhitters.summaries.columns.strings import Strings
from heavyhitters.summaries.columns.weights import LARGEST

from .text import as_text

# What the kernel makes of a value. THOUSANDS is a fraction such as 1.234, which may be a whole
# number with its thousands marked. MARKED is one that took more than the kernel to read.
WHOLE, EMPTY, MARKED, FRACTION, THOUSANDS, BAD, AMBIGUOUS = range(7)
_PLUS, _MINUS, _ZERO, _E, _SPACE = b"+-0e "
_EACH_BYTE = 0x0101010101010101
_CURRENCY = r"[$€£¥₹\s\x{a0}\x{202f}]*"
_MISSING = rf"(?i)^{_CURRENCY}(#?n/?a|null|none|nil|\\N|--?|[–—]){_CURRENCY}$"
_POWERS = np.array([float(10**power) for power in range(23)])  # Those that a float holds exactly.


REASONS = {
    BAD: "is not a number within 64 bits",
    AMBIGUOUS: "may have a decimal mark or a thousands mark: give --decimal . or --decimal ,",
}
_TELLING = 20_000  # Values that are searched for the decimal mark.


class Numbers(NamedTuple):
    """Zero where a value is empty or unreadable."""

    whole: Array  # Zero also where it is not whole.
    real: Array | None  # None if all are whole.
    codes: Array

    @property
    def depend_on_mark(self) -> bool:
        return THOUSANDS in self.codes or AMBIGUOUS in self.codes

    @property
    def as_real(self) -> Array:
        return self.whole.astype(np.float64) if self.real is None else self.real

    def values(self, rows: Array | None = None) -> Array:
        """Of these rows, or of all: int64 if those are whole, whatever the others are."""
        whole = self.whole if rows is None else self.whole[rows]
        if self.real is None:
            return whole
        real = self.real if rows is None else self.real[rows]
        return real if (real != whole).any() else whole

    def where(self, chosen: Array, other: Numbers) -> Numbers:
        """These in the chosen rows, and the other's in the rest."""
        pairs = (self.whole, other.whole), (self.as_real, other.as_real), (self.codes, other.codes)
        whole, real, codes = (np.where(chosen, *pair) for pair in pairs)
        return Numbers(whole, real, codes)


def read_numbers(column: Field, mark: str | None, suggests_comma: bool = False) -> Numbers:
    """With no `mark`, a value is ambiguous if it has the less usual one, or may have either."""
    if _is_typed(column):
        return _from_typed(column)
    column, usual = as_text(column), mark or "."
    whole, real, codes = _parse(column, usual)
    if codes.max(initial=0) < FRACTION:
        return Numbers(whole, None, codes)
    if len(odd := np.flatnonzero(codes == BAD)):
        whole[odd], real[odd], codes[odd] = _parse(_plain(column[odd], usual), usual)
        codes[odd[codes[odd] == WHOLE]] = MARKED
        codes[odd[_matching(column[odd], _MISSING)]] = EMPTY
    if len(odd) and not mark:
        commas = odd[_matching(column[odd], _proof(",", "."))]
        whole[commas], real[commas], codes[commas] = _parse(_plain(column[commas], ","), ",")
        codes[commas] = MARKED if suggests_comma else AMBIGUOUS
        codes[odd[_matching(column[odd], r"^\D*[1-9]\d{0,2},\d{3}\D*$")]] = AMBIGUOUS
    if not mark and suggests_comma:
        codes[codes == THOUSANDS] = AMBIGUOUS
    if codes.max() >= BAD:
        whole[codes >= BAD] = real[codes >= BAD] = 0
    return Numbers(whole, real, codes)


def decimal_mark(column: Field, unmarked: Numbers) -> str | None:
    """From the values that can be read in only one way. `unmarked` is how they read with none."""
    codes = unmarked.codes
    if codes.max(initial=0) < MARKED or _is_typed(column):
        return None
    if FRACTION in codes and MARKED not in codes and AMBIGUOUS not in codes:
        return "."
    telling = as_text(column)[np.flatnonzero((codes >= MARKED) & (codes != BAD))[:_TELLING]]
    points, commas = (_matching(telling, _proof(*marks)).sum() for marks in (".,", ",."))
    return None if points == commas else "." if points > commas else ","


def _proof(mark: str, other: str) -> str:
    fraction = rf"\d+[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d+"
    grouped = (
        rf"\d{{1,3}}(([{other}' \x{{a0}}\x{{202f}}]\d{{3}})+[{mark}]\d+|([{other}]\d{{3}}){{2,}})"
    )
    return rf"^[-+(−]?{_CURRENCY}-?({fraction}|{grouped}){_CURRENCY}[-)]?$"


def _matching(column: Strings, pattern: str) -> Array:
    found = pc.match_substring_regex(column.to_arrow(pa.large_string()), pattern)
    return np.asarray(found.to_numpy(zero_copy_only=False))


def _plain(column: Strings, mark: str) -> Strings:
    """Without currency signs and thousands marks, and with any way to say minus as a `-`."""
    group = rf"[{',' if mark == '.' else '.'}'’ \x{{a0}}\x{{202f}}]"
    text = column.to_arrow(pa.large_string())
    for pattern, replacement in (
        (rf"^{_CURRENCY}(?:\((.*)\)|−(.*)|(.*\d)-){_CURRENCY}$", r"-\1\2\3"),
        (rf"^([-+]?){_CURRENCY}(.*\d){_CURRENCY}$", r"\1\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    grouped = pc.match_substring_regex(
        text, rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}}([{mark}]\d*)?$"
    )
    return Strings.from_arrow(
        pc.if_else(grouped, pc.replace_substring_regex(text, group, ""), text)
    )


def _is_typed(column: Field) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    if isinstance(column, Strings):
        return False
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return any(test(kind) for test in tests)


def _from_typed(column: pa.Array) -> Numbers:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_decimal(column.type):
        return read_numbers(as_text(column), ".")
    values = (column.fill_null(0) if column.null_count else column).to_numpy()
    codes = np.zeros(len(column), np.uint8)
    if column.null_count:
        codes[np.flatnonzero(column.is_null())] = EMPTY
    if values.dtype.kind == "f" or values.dtype.itemsize == 8:
        bad = (
            ~np.isfinite(values)
            if values.dtype.kind == "f"
            else (values > LARGEST) | (values < -LARGEST)
        )
        if bad.any():
            codes[bad], values = BAD, np.where(bad, 0, values)
    if values.dtype.kind != "f":
        return Numbers(values.astype(np.int64), None, codes)
    real = values.astype(np.float64)
    is_whole = (real == np.floor(real)) & (abs(real) < 2**63)
    return Numbers(np.where(is_whole, real, 0).astype(np.int64), real, codes)


def _parse(column: Strings, mark: str) -> tuple[Array, Array, Array]:
    whole, real = np.empty(len(column), np.int64), np.empty(len(column))
    codes = np.empty(len(column), np.uint8)
    _parse_all(column.data, column.starts, column.ends, ord(mark), whole, real, codes)
    if len(long := np.flatnonzero(np.isnan(real))):
        text = pc.replace_substring(column[long].to_arrow(pa.large_string()), mark, ".")
        real[long] = pc.utf8_trim(text, " +").cast(pa.float64()).to_numpy()
        codes[long[np.isinf(real[long])]] = BAD
    return whole, real, codes


@inline
def digit_at(data: Array, at: int, end: int) -> int:
    """The digit here, or -1."""
    digit = byte_at(data, at) - _ZERO if at < end else -1
    return digit if digit <= 9 else -1


@inline
def parse_number(data: Array, at: int, end: int, mark: int) -> tuple[int, int, int]:
    """The code of a value, and the value as digits and a power of ten."""
    while at < end and byte_at(data, at) == _SPACE:
        at += 1
    if at == end:
        return EMPTY, 0, 0
    negative = byte_at(data, at) == _MINUS
    if negative or byte_at(data, at) == _PLUS:
        at += 1
    first, point, digits, power = at, -1, 0, 0
    while at < end:
        digit = digit_at(data, at, end)
        if digit >= 0:
            if digits < LARGEST // 10 or (digits == LARGEST // 10 and digit <= LARGEST % 10):
                digits, power = digits * 10 + digit, power - 1 if point >= 0 else power
            elif point < 0:
                return BAD, 0, 0
        elif byte_at(data, at) == mark and point < 0:
            point = at
        else:
            break
        at += 1
    if at == first or (point == first and at == first + 1):
        return BAD, 0, 0
    code = WHOLE if point < 0 else FRACTION
    if first < point <= first + 3 and at - point == 4 and byte_at(data, first) != _ZERO:
        code = THOUSANDS
    if at + 1 < end and byte_at(data, at) | 32 == _E:
        down = byte_at(data, at + 1) == _MINUS
        at += 2 if down or byte_at(data, at + 1) == _PLUS else 1
        code, exponent = FRACTION if digit_at(data, at, end) >= 0 else BAD, 0
        while digit_at(data, at, end) >= 0:
            exponent, at = min(exponent * 10 + digit_at(data, at, end), 9999), at + 1
        power += -exponent if down else exponent
    while at < end and byte_at(data, at) == _SPACE:
        at += 1
    return code if at == end else BAD, -digits if negative else digits, power


@inline
def _few_digits(data: Array, at: int, end: int) -> int:
    """One to eight digits and nothing else, or -1. No branch depends on how many there are."""
    if not 0 < end - at <= 8 or at + 8 > data.size:
        return -1
    word = (word_at(data, at) ^ _ZERO * _EACH_BYTE) << 8 * (8 - (end - at))
    if (word | word + 6 * _EACH_BYTE) & ~(15 * _EACH_BYTE):
        return -1
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
    return (word * 10_000 + (word >> 32)) & 0xFFFFFFFF


@kernel
def _parse_all(
    data: Array, starts: Array, ends: Array, mark: int, whole: Array, real: Array, codes: Array
) -> None:
    for row in range(starts.size):
        digits = _few_digits(data, starts[row], ends[row])
        if digits >= 0:
            whole[row], real[row], codes[row] = digits, digits, WHOLE
            continue
        code, digits, power = parse_number(data, starts[row], ends[row], mark)
        rounds_once = abs(digits) <= 2**53  # And no digit was left out.
        while power < 0 and digits % 10 == 0:
            digits, power = digits // 10, power + 1
        while power > 0 and abs(digits) <= LARGEST // 10:
            digits, power = digits * 10, power - 1
        whole[row], codes[row] = digits if power == 0 else 0, code
        if power == 0 or code == BAD:
            real[row] = digits
        elif rounds_once and -_POWERS.size < power < 0:
            real[row] = digits / _POWERS[-power]
        else:
            real[row] = np.nan  # Left to a parser that rounds correctly.
