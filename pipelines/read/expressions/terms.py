"""What an expression compiles to: a tree of steps over fields and constants."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple


class ExpressionError(ValueError):
    """Its text names the part that is wrong."""


class Kind(Enum):
    TEXT = "text"
    NUMBER = "a number"
    TIME = "a time"
    CLOCK = "a local time"  # A time, as a clock in `--timezone` shows it.
    TRUTH = "a condition"
    LIST = "a list"


@dataclass(frozen=True)
class Name:
    """A field, which has whichever kind is needed."""

    text: str
    kind: None = None


@dataclass(frozen=True)
class Element(Name):
    """`unnest`: a field of the rows that are made, one for each element, of the list `source`."""

    source: Term | None = None


@dataclass(frozen=True)
class Constant:
    text: str
    kind: Kind | None  # None for NULL.
    value: str | int | float | bool | None


class Operand(NamedTuple):
    term: Term
    kind: Kind | None  # None for the branch of a choice, which has the kind needed of that.
    # SQL for the rows in which it matters that this cannot be read, if that is not all of them.
    matters: str | None = None
    is_setting: bool = False  # A constant that is given as it is, and not as a column.


@dataclass(frozen=True)
class Step:
    text: str
    kind: Kind | None
    how: str | Callable[..., object]  # Polars' SQL, with {0}, {1}... for the operands; or a kernel.
    operands: tuple[Operand, ...]
    for_fractions: str | None = None  # Where the SQL for whole numbers does not suit.
    is_costly: bool = False  # Whether it takes longer than looking a value up.


type Term = Name | Constant | Step


def names_in(term: Term, within_lists: bool = True) -> Iterator[Name]:
    """Fields and elements, each after those that it is made from."""
    if isinstance(term, Step):
        for operand in term.operands:
            yield from names_in(operand.term, within_lists)
    elif isinstance(term, Name):
        if isinstance(term, Element) and term.source and within_lists:
            yield from names_in(term.source)
        yield term


def fields_of(term: Term) -> list[str]:
    return [name.text for name in names_in(term) if not isinstance(name, Element)]


def check_kind(term: Term, needed: Kind | None) -> None:
    """Text can be read as anything, and anything but a list can be spelled as text."""
    possible = {
        Kind.NUMBER: (Kind.TEXT, Kind.TIME, Kind.CLOCK),
        Kind.TIME: (Kind.TEXT, Kind.CLOCK),
        Kind.TRUTH: (Kind.TEXT, Kind.NUMBER),
        Kind.LIST: (),
    }
    if needed and term.kind in possible and needed not in (term.kind, *possible[term.kind]):
        advice = {Kind.LIST: ": unnest() gives its elements", Kind.TIME: ": try epoch()"}
        raise ExpressionError(
            f"{term.text} is {term.kind.value}, not {needed.value}{advice.get(term.kind, '')}"
        )


def is_costly(term: Term) -> bool:
    return isinstance(term, Step) and (
        term.is_costly or any(is_costly(it.term) for it in term.operands)
    )
