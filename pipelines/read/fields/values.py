"""Reads the fields of one block as text, numbers, times or lists, and notes what cannot be read."""

from collections.abc import Sequence

import numpy as np

from heavyhitters.pipelines.plan.errors import UsageError
from heavyhitters.pipelines.read.rows import Fault, Field, Rows
from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.strings import Strings

from . import calendar, numbers, times
from .conventions import Conventions
from .lists import Lists, is_nested, read_lists
from .numbers import Numbers
from .text import as_text, not_utf8
from .times import Times


class Values:
    def __init__(self, rows: Rows, conventions: Conventions) -> None:
        self.rows, self.conventions = rows, conventions
        self.faults: list[Fault] = []

    def read_text(self, name: str) -> Strings:
        column = as_text(self._plain(name))
        reason = f"{name} is not UTF-8 (give the file's --encoding, such as cp1252)"
        self.faults.append(Fault(not_utf8(column), reason))
        return column

    def read_sound_text(self, name: str) -> Strings:
        """Empty where it is not UTF-8."""
        return self.read_text(name).without(self.faults[-1].rows)

    def read_numbers(self, name: str) -> Numbers:
        column, literal = self._plain(name), self.rows.literals.get(name)
        if literal is None or not literal.any():
            found = self.conventions.numbers(name, column)
        else:
            others = as_text(column).without(np.flatnonzero(literal))
            found = numbers.read_numbers(column, ".")
            if others.sizes.any():
                found = found.where(literal, self.conventions.numbers(name, others))
        self._note(name, found.codes, numbers.REASONS, numbers.AMBIGUOUS)
        return found

    def read_times(self, name: str, may_be_empty: bool = False) -> Times:
        found, reasons = self.conventions.times(name, self._plain(name)), dict(times.REASONS)
        if may_be_empty:
            del reasons[calendar.EMPTY]
        self._note(name, found.codes, reasons, calendar.UNORDERED)
        return found

    def read_lists(self, name: str) -> Lists:
        found, broken = read_lists(self.rows.fields[name])
        self.faults.append(Fault(broken, f"{name} is not a list of plain values"))
        return found

    def unnested(self, texts: Sequence[str]) -> tuple[Values, Array | None]:
        """What to read these from, and the row here of each row there, if they unnest a list."""
        return self, None

    def _plain(self, name: str) -> Field:
        if is_nested(column := self.rows.fields[name]):
            raise UsageError(
                f"{name} in {self.rows.source} holds lists or maps, not one value: "
                f"unnest({name}) gives a list's elements"
            )
        if name in self.rows.nested:
            reason = f"{name} holds a list or an object (unnest gives a list's elements)"
            self.faults.append(Fault(self.rows.nested[name], reason))
        return column

    def _note(self, name: str, codes: Array, reasons: dict[int, str], fatal_from: int) -> None:
        if codes.max(initial=0) >= min(reasons):
            self.faults += [
                Fault(np.flatnonzero(codes == code), f"{name} {reason}", code >= fatal_from)
                for code, reason in reasons.items()
            ]
