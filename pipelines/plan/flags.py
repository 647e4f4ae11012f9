"""Declares a setting once, for the command, `top()`, the transforms and the Dataflow template."""

import codecs
import csv
import dataclasses
import difflib
import re
import zoneinfo
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, cast

from .errors import UsageError
from .units import DAY, MONTH, Days, Months, Weeks, duration

type Keywords = Mapping[str, object]

REPORTING = ("top", "rollup", "count")  # The commands that write reports.


class Flag(NamedTuple):
    help: str
    parse: Callable[[str], object] | None  # Raises ValueError for a bad value. None for a switch.
    shown: str | None
    section: str
    commands: tuple[str, ...]
    lists: bool  # Whether its text may be several fields, which a keyword may give as a sequence.
    repeated: Callable[[list[str]], object] | None  # Its value, if it can be given several times.


def flag(
    meaning: str,
    parse: Callable[[str], object] | None,
    default: object = None,
    *,
    section: str,
    shown: str | None = None,
    commands: tuple[str, ...] = ("top",),
    lists: bool = False,
    repeated: Callable[[list[str]], object] | None = None,
) -> Any:
    """A dataclass field that is also a flag and a keyword."""
    about = Flag(meaning, parse, shown, section, commands, lists, repeated)
    return dataclasses.field(default=False if parse is None else default, metadata={"flag": about})


def flags_of(*kinds: type) -> dict[str, Flag]:
    """By keyword."""
    fields = (field for kind in kinds for field in dataclasses.fields(kind))
    return {field.name: field.metadata["flag"] for field in fields if field.metadata}


def spelled(keyword: str) -> str:
    return "-n" if keyword == "n" else f"--{keyword.rstrip('_')}"


def given(keywords: Keywords) -> dict[str, object]:
    """None and False stand for a flag that is left out."""
    return {name: it for name, it in keywords.items() if it is not None and it is not False}


def parsed[Settings](kind: type[Settings], keywords: Keywords, **operands: object) -> Settings:
    """Settings of this kind, from those of the keywords that are its flags."""
    flags = flags_of(kind)
    own = {
        name: _value(name, flags[name], it) for name, it in given(keywords).items() if name in flags
    }
    return kind(**operands, **own)


def check_known(keywords: Keywords, taker: str, *kinds: type) -> None:
    known = flags_of(*kinds)
    for name in keywords:
        if name not in known:
            guess = near_miss(name, known)
            advice = f"; did you mean {guess}?" if guess else ""
            raise UsageError(f"{taker} takes no keyword {name}{advice}")


def near_miss(name: str, keywords: Iterable[str]) -> str | None:
    name = "n" if name in ("top", "limit") else name.lower().replace("-", "_")
    return next(iter(difflib.get_close_matches(name, keywords, 1, 0.75)), None)


def changed(*settings: object) -> set[str]:
    """The flags that do not have their defaults."""
    fields = ((it, field) for it in settings for field in dataclasses.fields(it))  # type: ignore[arg-type]
    return {field.name for it, field in fields if getattr(it, field.name) != field.default}


def agreed[Settings](one: Settings, other: Settings) -> Settings:
    """The flags that either of them sets."""
    kind, merged = type(one), {}
    for name in flags_of(kind):
        default = getattr(kind(), name)
        chosen = {getattr(one, name), getattr(other, name)} - {default}
        if len(chosen) > 1:
            raise UsageError(f"{name} is given twice, with different values")
        merged[name] = next(iter(chosen), default)
    return kind(**merged)


def _value(name: str, about: Flag, value: object) -> object:
    if about.parse is None:
        if value is not True:
            raise UsageError(f"{spelled(name)} is a switch, and takes no value such as {value!r}")
        return True
    if not about.repeated:
        return _one_value(name, about, value)
    is_several = isinstance(value, list if about.lists else list | tuple)
    given = cast(Iterable[object], value) if is_several else [value]
    return about.repeated([str(_one_value(name, about, it)) for it in given])


def _one_value(name: str, about: Flag, value: object) -> object:
    assert about.parse
    if isinstance(value, list | tuple) and about.lists:
        value = ",".join(quoted(str(it)) for it in value)
    if isinstance(value, bool | list | tuple):
        raise UsageError(f"{spelled(name)} takes one value, not {value!r}")
    try:
        return about.parse(str(value))
    except ValueError as error:
        raise UsageError(f"{spelled(name)}: {error}, not {value!r}") from None


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def values(text: str) -> tuple[str, ...]:
    """Comma-separated, with double quotes around one that holds a comma."""
    return tuple(next(csv.reader([text]), ()))


def names(text: str) -> tuple[str, ...]:
    found = tuple(name.strip() for name in values(text))
    if not found or not all(found):
        raise ValueError("expected field names separated by commas")
    return found


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"expected one of {', '.join(map(repr, choices))}")
        return text.lower()

    return parse


def up_to(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"\d+(_\d+)*", text) or not 1 <= int(text) <= most:
            raise ValueError(f"expected a whole number from 1 to {most:,}")
        return int(text)

    return parse


def port(text: str) -> int:
    """0 takes any that is free."""
    return 0 if text == "0" else up_to(65_535)(text)


def share(text: str) -> float:
    found = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e-?\d+)?)(%?)", text)
    value = float(f"{float(found[1]) / 100:.15g}" if found[2] else found[1]) if found else -1
    if not 0 <= value <= 1:
        raise ValueError("expected a share from 0 to 1, such as 0.01 or 1%")
    return value


def amount(text: str) -> float:
    if not re.fullmatch(r"\d+(_\d+)*(\.\d+)?(e\d\d?)?", text) or not 0 < float(text) < 2**63:
        raise ValueError("expected a number above zero")
    return int(text) if text.replace("_", "").isdigit() else float(text)


def length(text: str) -> int:
    if not (value := duration(text)):
        raise ValueError("expected a duration above zero")
    return value


def calendar_length(text: str) -> int:
    if found := re.fullmatch(r"(\d+)mo", text.strip()):
        return Months(length(f"{int(found[1]) * MONTH // DAY}d"))
    if re.fullmatch(r"\d+[dw]", text.strip()):
        return (Weeks if "w" in text else Days)(length(text))
    return length(text)


def separator(text: str) -> str:
    value = "\t" if text in ("tab", r"\t") else text
    if len(value.encode()) != 1 or value in '"\r\n':
        raise ValueError("expected one ASCII character, or tab")
    return value


def text_encoding(text: str) -> str:
    try:
        "".encode(text)
        return codecs.lookup(text).name
    except LookupError:
        raise ValueError("expected a text encoding such as cp1252, latin-1 or utf-16") from None


def zone(text: str) -> str:
    if re.fullmatch(r"[+-]([01]\d|2[0-3]):[0-5]\d", text):
        return text
    try:
        return zoneinfo.ZoneInfo(text).key
    except zoneinfo.ZoneInfoNotFoundError, ValueError, OSError:
        raise ValueError("expected a zone such as Europe/Berlin or +02:00") from None


def text(value: str) -> str:
    if not value:
        raise ValueError("expected some text")
    return value
