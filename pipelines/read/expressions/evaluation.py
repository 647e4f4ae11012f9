"""Evaluates expressions on a block of rows, and notes the rows in which that cannot be done."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from heavyhitters.pipelines.plan.errors import JobError, UsageError
from heavyhitters.pipelines.plan.input import Notation
from heavyhitters.pipelines.read.fields import calendar, numbers
from heavyhitters.pipelines.read.fields.conventions import Conventions
from heavyhitters.pipelines.read.fields.lists import read_lists
from heavyhitters.pipelines.read.fields.numbers import Numbers
from heavyhitters.pipelines.read.fields.text import as_text, dictionary_of
from heavyhitters.pipelines.read.fields.times import Times, read_times
from heavyhitters.pipelines.read.fields.values import Values
from heavyhitters.pipelines.read.fields.zones import to_local
from heavyhitters.pipelines.read.rows import Fault, Field, Rows, among
from heavyhitters.summaries.columns.jit import ABSENT, Array
from heavyhitters.summaries.columns.repeats import distinct_if_repeating
from heavyhitters.summaries.columns.strings import Strings

from .columns import Column, Text, field_of, holds, masked, numbers_of, series_of, taken
from .compiler import compiled
from .functions import Checked
from .steps import Given, run_sql
from .terms import (
    Constant,
    Element,
    ExpressionError,
    Kind,
    Name,
    Step,
    Term,
    check_kind,
    fields_of,
    is_costly,
    names_in,
)

TEXT, NUMBER, TIME, CLOCK, TRUTH, LIST = Kind
_REFUSALS = ValueError, pl.exceptions.PolarsError


class Read(NamedTuple):
    column: Column
    faults: list[Fault]


@cache
def checked(text: str) -> Term:
    """Also refuses what only running it shows, such as a bad regular expression."""
    term = compiled(text)
    fields: dict[str, Field] = {it.text: Strings.of([b"1"]) for it in names_in(term)}
    trial = Evaluator(Rows(1, fields, "", lambda _: ()), Conventions(Notation()))
    for part in term, *(it.source for it in names_in(term) if isinstance(it, Element)):
        if part:
            trial.read(part, part.kind or TEXT)
    return term


def condition_fields(text: str) -> list[str]:
    try:
        check_kind(checked(text), TRUTH)
        if _elements([text]):
            raise ExpressionError("unnest() is for --key and --by: try list_contains()")
    except ExpressionError as error:
        raise UsageError(f"--where {text!r} cannot be used: {error}") from None
    return fields_of(checked(text))


def _elements(texts: Iterable[str]) -> list[Element]:
    names = (name for text in texts for name in names_in(checked(text)))
    return list({it.text: it for it in names if isinstance(it, Element)}.values())


class Computed(Values):
    """Also reads the text of an expression, where that is not the name of a field."""

    def __init__(self, rows: Rows, conventions: Conventions) -> None:
        super().__init__(rows, conventions)
        self._evaluator = Evaluator(rows, conventions)

    def read_text(self, name: str) -> Strings:
        if name in self.rows.fields:
            return super().read_text(name)
        return as_text(field_of(self._computed(name, TEXT)))

    def read_numbers(self, name: str) -> Numbers:
        if name in self.rows.fields:
            return super().read_numbers(name)
        found = self._computed(name, NUMBER)
        assert isinstance(found, Numbers)
        return found

    def read_times(self, name: str, may_be_empty: bool = False) -> Times:
        if name in self.rows.fields:
            return super().read_times(name, may_be_empty)
        values = _values_of(self.rows, name, self._computed(name, TIME), self.conventions)
        found = values.read_times(name, may_be_empty)
        self.faults += values.faults
        return found

    def holds(self, condition: str) -> Array:
        return holds(series_of(self._computed(condition, TRUTH)))

    def unnested(self, texts: Sequence[str]) -> tuple[Values, Array | None]:
        rows = self.rows
        if not (elements := _elements(it for it in texts if it not in rows.fields)):
            return self, None
        element, *others = elements
        if others:
            raise UsageError(f"a ranking can have {element.text} or {others[0].text}, not both")
        assert element.source
        column, faults = self._evaluator.read(element.source, LIST)
        self.faults += faults
        lists, _ = read_lists(field_of(column))
        owners = lists.owners
        used = (name for it in texts for name in ([it] if it in rows.fields else _outer(it)))
        spread = rows.repeated(owners, set(used) - {element.text})
        spread.fields[element.text] = lists.elements
        return Computed(spread, self.conventions), owners

    def _computed(self, text: str, kind: Kind) -> Column:
        try:
            term = checked(text)
            check_kind(term, kind)
            if any(it.text not in self.rows.fields for it in names_in(term, within_lists=False)):
                raise ExpressionError("unnest() is for --key and --by")
        except ExpressionError as error:
            raise UsageError(f"{text!r} cannot be used: {error}") from None
        try:
            column, faults = self._evaluator.read(term, kind)
        except ExpressionError as error:
            raise JobError(f"{self.rows.source}: {error}") from None
        self.faults += faults
        return column


class Evaluator:
    def __init__(self, rows: Rows, conventions: Conventions, are_distinct: bool = False) -> None:
        self.rows, self.conventions, self.are_distinct = rows, conventions, are_distinct
        self._fields: dict[tuple[str, Kind], Read] = {}

    def read(self, term: Term, kind: Kind) -> Read:
        if isinstance(term, Name):
            if (term.text, kind) not in self._fields:
                values = Values(self.rows, self.conventions)
                self._fields[term.text, kind] = Read(_read(values, term.text, kind), values.faults)
            return self._fields[term.text, kind]
        if not self.are_distinct and is_costly(term) and (once := self._once_each(term, kind)):
            return once
        if isinstance(term, Constant):
            found, (column, faults) = term.kind or TEXT, self._constant(term, kind)
        else:
            is_choice = any(operand.kind is None for operand in term.operands)
            found = kind if is_choice or not term.kind else term.kind
            column, faults = self._step(term, found)
        if found is kind and kind not in (TIME, CLOCK):
            return Read(column, faults)
        if found is TRUTH and kind is NUMBER:
            return Read(numbers_of(series_of(column)), faults)
        values = _values_of(self.rows, term.text, column, self.conventions)
        return Read(_read(values, term.text, kind), faults + values.faults)

    def _once_each(self, term: Term, kind: Kind) -> Read | None:
        """For each distinct value of its only field, if those repeat as heavy hitters do."""
        rows = self.rows
        name, *others = {it.text for it in names_in(term, within_lists=False)} or {""}
        column = rows.fields.get(name)
        is_plain = not rows.literals.get(name, ABSENT).any() and not len(rows.nested.get(name, ()))
        if others or not is_plain or not (repeating := _repeating(column)):
            return None
        values, places = repeating
        few = Rows(len(values), {name: values}, rows.source, rows.describe)
        found, faults = Evaluator(few, self.conventions, are_distinct=True).read(term, kind)
        faults = [it for it in faults if len(it.rows)]
        faults = [it._replace(rows=np.flatnonzero(np.isin(places, it.rows))) for it in faults]
        return Read(taken(found, places), faults)

    def _constant(self, constant: Constant, kind: Kind) -> Read:
        value, size = constant.value, self.rows.size
        if isinstance(value, str) and kind in (TIME, CLOCK):
            notation = replace(self.conventions.notation, time_format=None)
            times, codes = read_times(Strings.of([value.encode()]), notation)
            if codes[0] > calendar.LOCAL:
                raise ExpressionError(f"{constant.text} is not a time")
            return Read(_instants(pl.Series(times.repeat(size))), [])
        column = pl.Series([value], dtype=None if constant.kind else pl.String)
        column = column.new_from_index(0, size)
        return Read(numbers_of(column) if constant.kind is NUMBER else column, [])

    def _step(self, step: Step, kind: Kind) -> Read:
        given, faults = list[Given](), list[list[Fault]]()
        for term, needed, _, is_setting in step.operands:
            needed = needed or kind
            # Polars takes the number of rows, and the width of integers, from the first.
            is_plain = isinstance(step.how, str) and bool(given) and term.kind is needed
            if isinstance(term, Constant) and (is_setting or is_plain):
                given.append(term)
                faults.append([])
            else:
                column, own = self.read(term, needed)
                given.append(column)
                faults.append([it for it in own if len(it.rows)])
        try:
            column, found = _run(step, given, kind)
        except _REFUSALS as error:
            reason = " ".join(str(error).partition("\n\n")[0].split())
            raise ExpressionError(f"{step.text}: {reason}") from None
        for operand, own in zip(step.operands, faults, strict=True):
            if own and operand.matters:
                own = among(own, holds(series_of(run_sql(operand.matters, None, given, TRUTH))))
            found = own + found
        if kind is TRUTH and any(len(it.rows) for it in found):
            unknown = np.unique(np.concatenate([it.rows for it in found]))
            column = series_of(column).clone().scatter(unknown, None)
        return Read(column, found)


def _outer(text: str) -> list[str]:
    return [it.text for it in names_in(checked(text), within_lists=False)]


def _run(step: Step, given: list[Given], kind: Kind) -> Read:
    if isinstance(step.how, str):
        column = run_sql(step.how, step.for_fractions, given, kind)
        if isinstance(column, Numbers) and column.codes.max(initial=0) >= numbers.BAD:
            beyond = np.flatnonzero(column.codes >= numbers.BAD)
            return Read(column, [Fault(beyond, f"{step.text} {numbers.REASONS[numbers.BAD]}")])
        return Read(column, [])
    result = step.how(*(it.value if isinstance(it, Constant) else it for it in given))
    if isinstance(result, Checked):
        reason = f"{step.operands[0].term.text} {result.reason}"
        return Read(result.column, [Fault(result.rows, reason)])
    assert isinstance(result, Strings | Text | pl.Series)
    return Read(result, [])


def _values_of(rows: Rows, name: str, column: Column, conventions: Conventions) -> Values:
    """A computed column is read by the same rules as a field."""
    return Values(
        Rows(rows.size, {name: field_of(column)}, rows.source, rows.describe), conventions
    )


def _read(values: Values, name: str, kind: Kind) -> Column:
    """With NULL where the field is empty or cannot be read."""
    if kind is NUMBER:
        return values.read_numbers(name)
    if kind is LIST:
        return pl.Series(values.read_lists(name).to_arrow())
    if kind in (TIME, CLOCK):
        times, codes = values.read_times(name, may_be_empty=True)
        if kind is TIME:
            return _instants(masked(times, codes > calendar.LOCAL))
        if zone := values.conventions.notation.timezone:
            times = to_local(np.where(codes > calendar.LOCAL, 0, times), zone)
        return masked(times, codes > calendar.LOCAL).cast(pl.Datetime("us"))
    text = values.read_sound_text(name)
    return series_of(text).str.to_lowercase() == "true" if kind is TRUTH else text


def _instants(micros: pl.Series) -> pl.Series:
    return micros.cast(pl.Datetime("us", "UTC"))


def _repeating(column: Field | None) -> tuple[Field, Array] | None:
    if isinstance(column, pa.DictionaryArray) and len(column.dictionary) < len(column):
        return dictionary_of(column)
    return distinct_if_repeating(column) if isinstance(column, Strings) else None
