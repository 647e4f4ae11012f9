"""What every kind of report is written with, beside the reports."""

from functools import lru_cache
from typing import NamedTuple

from heavyhitters.pipelines.engine.keys import parts
from heavyhitters.pipelines.engine.reports import Report
from heavyhitters.pipelines.engine.traces import Traces
from heavyhitters.pipelines.plan.query import Query
from heavyhitters.pipelines.plan.units import moment
from heavyhitters.pipelines.plan.windowing import Windowing
from heavyhitters.pipelines.read.accounts import RowCounts

type Place = tuple[int, tuple[str, ...], int, int]

micros = lru_cache(1024)(moment)


class Style(NamedTuple):
    terminal: bool = False
    colour: bool = False
    width: int | None = None


class Page(NamedTuple):
    query: Query
    windowing: Windowing
    advice: str = ""  # How to prove a list that is not proven.
    kind: str = "table"
    style: Style = Style()
    counts: RowCounts | None = None
    continued: bool = False  # Earlier reports of a stream have been written to the same place.
    traces: Traces | None = None  # For a chart.

    @property
    def has_rankings(self) -> bool:
        return len(self.query.key) > 1

    def ranking_of(self, report: Report) -> int:
        """Its number. A pipeline may have changed the report."""
        return self.query.key.index(report.ranking) if report.ranking in self.query.key else 0

    def key_of(self, report: Report) -> tuple[str, ...]:
        return self.query.rankings[self.ranking_of(report)]


def place_of(report: Report, page: Page) -> Place:
    """Reports are written in this order."""
    start = micros(report.window_start) if report.window_start else 0
    return start, parts(report.group), page.ranking_of(report), report.revision
