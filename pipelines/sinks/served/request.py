"""What the page asks for. Its parameters are those of its own address, as `view.js` writes them."""

import re
from typing import NamedTuple

from werkzeug.datastructures import MultiDict

from heavyhitters.pipelines.plan import limits
from heavyhitters.pipelines.plan.errors import UsageError, refuse


class Request(NamedTuple):
    """Times are in microseconds here, and in milliseconds in the address."""

    group: str | None = None
    window: int | None = None  # Its start. By default, the newest.
    is_summed: bool = False  # Whether the lists are of the whole range instead.
    since: int | None = None
    until: int | None = None
    span: int | None = None  # A range that ends with the newest window.
    keys: tuple[tuple[int, str], ...] | None = None  # To chart, each with its ranking.
    search: str = ""

    @classmethod
    def of(cls, given: MultiDict[str, str]) -> Request:
        window, keys = given.get("window"), [it for it in given.getlist("key") if it]
        refuse(
            len(keys) > limits.CHARTED_KEYS, f"at most {limits.CHARTED_KEYS} keys can be charted"
        )
        return cls(
            group=given.get("group"),
            window=None if window == "all" else _micros(window and window.partition("_")[0]),
            is_summed=window == "all",
            since=_micros(given.get("from")),
            until=_micros(given.get("to")),
            span=_micros(given.get("span")),
            keys=tuple(map(_key, keys)) if "key" in given else None,
            search=given.get("search", ""),
        )


def _micros(millis: str | None) -> int | None:
    if millis and not re.fullmatch(r"-?[0-9]{1,15}", millis):
        raise UsageError("expected a time in milliseconds")
    return int(millis) * 1000 if millis else None


def _key(text: str) -> tuple[int, str]:
    if not (found := re.fullmatch(r"([0-9]{1,2}):(.*)", text, re.S)):
        raise UsageError("expected a key as its ranking's number, a colon and its text")
    return int(found[1]), found[2]
