"""Apache and nginx access logs, common or combined:

client ident user [time] "method path?query protocol" status bytes "referer" "agent"

Anything may stand before that, such as a virtual host or the prefix of a log collector.
"""

from collections.abc import Sequence

import numpy as np

from heavyhitters.pipelines.plan.input import Input
from heavyhitters.pipelines.read.fields.numbers import digit_at
from heavyhitters.pipelines.read.fields.tokens import QUOTE, SPACE, closing_quote
from heavyhitters.pipelines.read.names import place_of
from heavyhitters.pipelines.read.rows import Block, Rows
from heavyhitters.summaries.columns.jit import Array, byte_at, inline, kernel, word_at
from heavyhitters.summaries.columns.scan import find, find_either
from heavyhitters.summaries.columns.strings import Strings

from .base import TextDecoder, faults_of, text_rows
from .lines import lines_of
from .slots import Slots, put

FIELDS = (
    "client",
    "user",
    "time",
    "method",
    "path",
    "query",
    "protocol",
    "status",
    "bytes",
    "referer",
    "agent",
)
_CLIENT, _USER, _TIME, _METHOD, _PATH, _QUERY, _PROTOCOL, _STATUS, _BYTES = range(9)
_REFERER = 9
REQUEST_PARTS = FIELDS[_METHOD : _PROTOCOL + 1]
_DASH, _OPEN, _CLOSE, _QUESTION, _COMMA, _DOT, _COLON, _SLASH, _BAR, _A, _F = b"-[]?,.:/|af"
_ANONYMOUS, _SIX_BYTES = int.from_bytes(b" - - [", "little"), (1 << 48) - 1
_NO_IDENT, _THREE_BYTES = int.from_bytes(b" - ", "little"), (1 << 24) - 1
_FOREIGN, _CUT = 1, 2
_REASONS = {
    _FOREIGN: "not in the common or combined log format (see --format, --log_format and --pattern)",
    _CUT: "the log line is cut short or garbled",
}


class Decoder(TextDecoder):
    def __init__(self, source: Input, wanted: Sequence[str], name: str, head: bytes) -> None:
        super().__init__(source, wanted, name, head)
        self.known = FIELDS
        self.slots = Slots({field: place_of(field, FIELDS, name) for field in wanted}, len(FIELDS))
        self.last = max(self.slots.places.values(), default=0)

    def decode(self, block: Block) -> Rows:
        lines = lines_of(block.data)
        found, codes = self.slots.room(len(lines)), np.empty(len(lines), np.uint8)
        _scan(block.data, lines.starts, lines.ends, self.slots.numbers, self.last, found, codes)
        fields = self.slots.fields(block.data, found)
        return text_rows(block, lines, fields, faults_of(codes, _REASONS))


def part_of_requests(requests: Strings, field: str) -> Strings:
    """One of `REQUEST_PARTS`, of such text as `GET /a?b HTTP/1.1`."""
    slots = Slots({field: FIELDS.index(field)}, len(FIELDS))
    found = slots.room(len(requests))
    _split_requests(requests.data, requests.starts, requests.ends, slots.numbers, found)
    return slots.fields(requests.data, found)[field]


@inline
def _is_dash(data: Array, start: int, end: int) -> bool:
    return end - start == 1 and byte_at(data, start) == _DASH


@inline
def _is_count(data: Array, start: int, end: int) -> bool:
    at = start
    while digit_at(data, at, end) >= 0:
        at += 1
    return start < at == end or _is_dash(data, start, end)


@inline
def _is_address(data: Array, start: int, end: int) -> bool:
    """Whether this word is shaped like an IP address, with or without a port."""
    dots = colons = 0
    doubled = False
    for at in range(start, end):
        byte = byte_at(data, at)
        if byte == _DOT:
            dots += 1
        elif byte == _COLON:
            colons += 1
            doubled |= at > start and byte_at(data, at - 1) == _COLON
        elif digit_at(data, at, end) < 0 and not (_A <= byte | 32 <= _F or byte in (_OPEN, _CLOSE)):
            return False
    return dots == 3 or colons >= 7 or doubled


@inline
def _word_before(data: Array, start: int, end: int) -> int:
    """The start of the word that ends at `end`."""
    while end > start and byte_at(data, end - 1) != SPACE:
        end -= 1
    return end


@inline
def _time_start(data: Array, at: int, end: int) -> int:
    """The bracket that opens the time, which is the last before the first `] "`, or `end`."""
    opening = end
    while True:
        at = find_either(data, at, end, _OPEN, _CLOSE)
        if at + 2 >= end:
            return end
        if byte_at(data, at) == _OPEN:
            opening = at
        elif byte_at(data, at + 1) == SPACE and byte_at(data, at + 2) == QUOTE:
            return opening
        at += 1


@inline
def _client(data: Array, start: int, stop: int) -> tuple[int, int]:
    """The word that is the client, of those from `start` to `stop`. It is empty if none can be.

    That is the first address with an ident of `-` and a user after it, for a user's name may have
    spaces and anything else. Failing that, it is the third word from the end.
    """
    at = start
    while at < stop:
        after = find(data, at, stop, SPACE)
        ident_end = find(data, after + 1, stop, SPACE)
        if (
            ident_end < stop
            and _is_dash(data, after + 1, ident_end)
            and _is_address(data, at, after)
        ):
            return at, after
        at = after + 1
    user = _word_before(data, start, stop)
    ident = _word_before(data, start, max(user - 1, start))
    if ident <= start + 1:
        return start, start
    at, after = _word_before(data, start, ident - 1), ident - 1
    anonymous = _is_dash(data, ident, user - 1)
    alone = at == start and not _is_address(data, ident, user - 1)
    is_name = at < after and byte_at(data, after - 1) not in (_COLON, _CLOSE, _BAR)
    is_name &= at == start or not _is_dash(data, at, after)
    if _is_address(data, at, after) or (alone and anonymous) or (is_name and (alone or anonymous)):
        return at, after
    return start, start


@inline
def _head(data: Array, at: int, end: int, slots: Array, found: Array, row: int) -> int:
    """Reads the client and the user, and gives the bracket that opens the time, or `end`."""
    while at < end and not byte_at(data, at):  # What truncating a log under its writer leaves.
        at += 1
    after = find(data, at, end, SPACE)
    if after + 8 < end and word_at(data, after) & _SIX_BYTES == _ANONYMOUS:
        put(data, found, slots[_CLIENT], row, at, after)
        return after + 5
    opening = _time_start(data, at, end)
    if opening in (at, end) or byte_at(data, opening - 1) != SPACE:
        return end
    has_no_ident = at < after < opening - 4 and word_at(data, after) & _THREE_BYTES == _NO_IDENT
    if has_no_ident and find_either(data, after + 3, end, SPACE, _OPEN) == opening - 1:
        put(data, found, slots[_CLIENT], row, at, after)  # Three words leave no doubt.
        put(data, found, slots[_USER], row, after + 3, opening - 1)
        return opening
    client, after = _client(data, at, opening - 1)
    # Another time after the client means that a line was cut off, and the next runs into it.
    bracket = find(data, after, opening, _OPEN)
    if client == after or (bracket + 3 < opening and byte_at(data, bracket + 3) == _SLASH):
        return end
    user = find(data, after + 1, opening, SPACE) + 1
    while client - 2 > at and byte_at(data, client - 2) == _COMMA:  # Proxies follow the client.
        client, after = _word_before(data, at, client - 2), client - 2
    put(data, found, slots[_CLIENT], row, client, after)
    put(data, found, slots[_USER], row, user, opening - 1)
    return opening


@inline
def _request(data: Array, at: int, end: int, slots: Array, found: Array, row: int) -> None:
    method_end = find(data, at, end, SPACE)
    if method_end == end:
        return
    target_end = _word_before(data, method_end, end) - 1
    # The last word is the protocol if it is like HTTP/1.1. A path may have spaces.
    slash = find(data, target_end, end, _SLASH)
    is_protocol = byte_at(data, target_end + 1) < _A if target_end + 1 < end else False
    if target_end == method_end or not is_protocol or digit_at(data, slash + 1, end) < 0:
        target_end = end
    question = find(data, method_end + 1, target_end, _QUESTION)
    put(data, found, slots[_METHOD], row, at, method_end)
    put(data, found, slots[_PATH], row, method_end + 1, question)
    put(data, found, slots[_QUERY], row, question + 1, target_end)
    put(data, found, slots[_PROTOCOL], row, target_end + 1, end)


@inline
def _line(data: Array, at: int, end: int, slots: Array, last: int, found: Array, row: int) -> int:
    """Reads no further than field `last`."""
    opening = _head(data, at, end, slots, found, row)
    closing = find_either(data, opening + 1, end, _OPEN, _CLOSE)
    if (
        closing + 2 >= end
        or byte_at(data, closing) != _CLOSE
        or byte_at(data, closing + 2) != QUOTE
    ):
        return _FOREIGN
    put(data, found, slots[_TIME], row, opening + 1, closing)
    if last <= _TIME:
        return 0

    at = closing + 3
    closing = closing_quote(data, at, end)
    if closing == end or (closing + 1 < end and byte_at(data, closing + 1) != SPACE):
        return _CUT
    _request(data, at, closing, slots, found, row)
    if last <= _PROTOCOL:
        return 0

    status, size = closing + 2, find(data, closing + 2, end, SPACE) + 1
    after = find(data, size, end, SPACE)
    if size >= end or size - status > 4 or not _is_count(data, status, size - 1):
        return _CUT
    if last >= _BYTES and not _is_count(data, size, after):
        return _CUT
    put(data, found, slots[_STATUS], row, status, size - 1)
    put(data, found, slots[_BYTES], row, size, after)
    for field in range(_REFERER, last + 1):
        quote = find(data, after, end, QUOTE)
        if quote < end:
            closing = closing_quote(data, quote + 1, end)
            if (
                quote != after + 1
                or closing == end
                or (closing + 1 < end and byte_at(data, closing + 1) != SPACE)
            ):
                return _CUT
            put(data, found, slots[field], row, quote + 1, closing)
            after = closing + 1
    return 0


@kernel
def _scan(
    data: Array, starts: Array, ends: Array, slots: Array, last: int, found: Array, codes: Array
) -> None:
    for row in range(starts.size):
        codes[row] = _line(data, starts[row], ends[row], slots, last, found, row)


@kernel
def _split_requests(data: Array, starts: Array, ends: Array, slots: Array, found: Array) -> None:
    for row in range(starts.size):
        _request(data, starts[row], ends[row], slots, found, row)
