"""Turns decoded rows into the columns to count, and accounts for every row that falls out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from heavyhitters.pipelines.plan.query import Query
from heavyhitters.summaries.columns.jit import Array

from .accounts import Accounts
from .columns import Columns, Keys
from .fields.conventions import Conventions
from .fields.text import joined
from .fields.values import Values
from .rows import Fault, Rows, among
from .wanted import Wanted

if TYPE_CHECKING:
    from .expressions.evaluation import Computed


@dataclass(frozen=True)
class Selection:
    """Which fields, or expressions of them, become which columns."""

    query: Query
    timed: bool  # Whether rows need a time.

    @cached_property
    def wanted(self) -> Wanted:
        if not self.query.where:
            return Wanted(self.query.texts)
        from .expressions.evaluation import condition_fields

        return Wanted(self.query.texts, condition_fields(self.query.where))

    @property
    def has_conventions(self) -> bool:
        """Whether any field may be read as a number or a time."""
        return self.query.reads_numbers or self.timed

    def select(self, rows: Rows, conventions: Conventions, accounts: Accounts) -> Columns:
        query, faults = self.query, list(rows.faults)
        accounts.note_read(rows)
        passes = None if rows.unmatched is None else ~rows.unmatched
        if query.where:
            condition = _computed(rows, conventions)
            holds = condition.holds(query.where)
            faults += condition.faults if passes is None else among(condition.faults, passes)
            passes = holds if passes is None else holds & passes

        is_plain = all(text in rows.fields for text in query.texts)
        values, times = (Values if is_plain else _computed)(rows, conventions), None
        if self.timed:
            times = (
                values.read_times(query.time).values if query.time else rows.sent and rows.sent()
            )
        rankings = _keys(values, query.rankings, query.by)
        weights = values.read_numbers(query.weight) if query.weight else None
        columns = Columns(rows.size, rankings, None, times)

        faults += values.faults if passes is None else among(values.faults, passes)
        if (with_keys := columns.with_keys()) is not None:
            passes = with_keys if passes is None else with_keys & passes
        columns = _sifted(columns, rows, [it for it in faults if len(it.rows)], passes, accounts)
        # Only now is it known whether all the weights that count are whole.
        columns.weights = weights.values(columns.rows) if weights else None
        return columns


def _computed(rows: Rows, conventions: Conventions) -> Computed:
    from .expressions.evaluation import Computed  # Only jobs that need it import the SQL engine.

    return Computed(rows, conventions)


def _keys(values: Values, rankings: Sequence[Sequence[str]], by: Sequence[str]) -> list[Keys]:
    found, shared = [], None
    for key in rankings:
        own, owners = values.unnested([*key, *by])
        groups = shared if own is values else None
        if by and groups is None:
            groups = joined([own.read_text(it) for it in by])
        found.append(Keys(joined([own.read_text(it) for it in key]), groups, owners))
        if owners is None:
            shared = groups
        else:
            values.faults += [it._replace(rows=owners[it.rows]) for it in own.faults]
    return found


def _sifted(
    columns: Columns, rows: Rows, faults: list[Fault], passes: Array | None, accounts: Accounts
) -> Columns:
    if not faults and passes is None:
        return columns
    kept = np.ones(rows.size, bool) if passes is None else passes.copy()
    rejected = accounts.reject(rows, faults)
    kept[rejected] = False
    columns = columns[np.flatnonzero(kept)]
    accounts.counts.filtered += rows.size - len(rejected) - columns.size
    return columns
