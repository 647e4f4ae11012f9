"""Answers one request of the page: one group over a range, and its lists in one window."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heavyhitters.pipelines.engine.keys import (
    joined_values,
    labels_of,
    parts,
    spelled_keys,
    stored_keys,
)
from heavyhitters.pipelines.engine.rankings import rankings_of, without_ranking
from heavyhitters.pipelines.engine.revisions import ON_TIME, TIMINGS
from heavyhitters.pipelines.plan.errors import UsageError
from heavyhitters.pipelines.plan.units import END
from heavyhitters.pipelines.read.fields.text import labels
from heavyhitters.pipelines.sinks.page.document import Document
from heavyhitters.summaries.columns.index import KeyIndex
from heavyhitters.summaries.columns.jit import ABSENT, Array
from heavyhitters.summaries.columns.strings import Strings
from heavyhitters.summaries.columns.weights import plain_list
from heavyhitters.summaries.envelope import Settings
from heavyhitters.summaries.grouped.bounds import bounds_of, estimates_of
from heavyhitters.summaries.grouped.table import SummaryTable

from .feeds import Feed
from .history import History, Window, merged
from .request import Request

_GROUPS, _MATCHES, _SUGGESTED, _LISTED = 1000, 50, 5, 1000
_USUAL_WINDOWS = 1440
_VISIBLE = 0.01  # On a chart, beside the heaviest key.


def view_of(feed: Feed, history: History, request: Request) -> Settings:
    data, starts = Document(history.page._replace(counts=feed.counts)), _range_of(history, request)
    query, windowing, tables = history.page.query, history.page.windowing, history.tables(starts)
    can_sum = windowing.is_timed and not windowing.overlaps and not windowing.changes
    request = request._replace(is_summed=request.is_summed and can_sum)
    names = _heaviest_groups(history, tables)
    name = names[0] if names else b""
    if query.by and request.group is not None:
        name = joined_values(query.by, [request.group])
    names = names if name in names or not history.windows else [*names, name]
    shown = labels(Strings.of(names), len(query.by))
    groups = [data.group(it) for it in shown]
    if names:
        groups[names.index(name)] |= _Series(feed, history, data, name, starts).of(request)
    return data.finished(groups, canSum=can_sum)


def _range_of(history: History, request: Request) -> range:
    """Of the starts of windows."""
    newest, known = history.newest or 0, list(history.windows)
    if request.since is not None or request.until is not None:
        since = history.horizon if request.since is None else request.since
        return range(since, END if request.until is None else request.until)
    if request.span is not None:
        return range(newest - request.span + 1, END)
    return range(known[-_USUAL_WINDOWS:][0] if known else 0, END)


def _heaviest_groups(history: History, tables: Sequence[SummaryTable]) -> list[bytes]:
    index, numbers, totals = KeyIndex(), [ABSENT], [np.zeros(0)]
    for table in tables:
        numbers.append(
            index.number(ABSENT, without_ranking(history.page.query, table.groups.names))
        )
        totals.append(table.counters.totals.reshape(-1, 2).sum(axis=1))
    weights = np.bincount(np.concatenate(numbers), np.concatenate(totals))
    return index.keys(np.argsort(-weights, kind="stable")[:_GROUPS]).to_list()


class _Series:
    """One group's windows, as a `Document` has them."""

    def __init__(
        self, feed: Feed, history: History, data: Document, name: bytes, starts: range
    ) -> None:
        self.feed, self.history, self.data, self.name = feed, history, data, name
        self.query = history.page.query
        self.rankings = self._by_ranking(starts)
        panes = (table.groups.panes for tables in self.rankings for table in tables)
        self.starts = np.unique(np.concatenate([ABSENT, *panes]))

    def of(self, request: Request) -> Settings:
        starts, newest = self.starts.tolist(), self.history.newest or 0
        windows = [self.history.windows[it] for it in starts]
        if request.until is not None and starts:
            newest = min(newest, starts[-1])
        chosen = newest if request.window is None else request.window
        in_window = self._by_ranking(range(chosen, chosen + 1))
        rankings = []
        for number, tables in enumerate(self.rankings):
            listed = self._listed(
                number, tables if request.is_summed else in_window[number], request
            )
            traces = self._traces(number, self._charted(number, request))
            rankings.append({"totals": self._totals(tables), "traces": traces, **listed})
        return {
            "starts": [it // 1000 for it in starts],
            "ends": [it.end // 1000 for it in windows],
            "timings": {
                at: TIMINGS[it.timing] for at, it in enumerate(windows) if it.timing != ON_TIME
            },
            "newest": [newest // 1000, self.history.windows[newest].end // 1000],
            "rankings": rankings,
        }

    def _by_ranking(self, starts: range) -> list[list[SummaryTable]]:
        """This group's part of each table."""
        in_full = self.feed.in_full(starts) if self.history.is_shrunk else None
        found, index = [list[SummaryTable]() for _ in self.query.key], KeyIndex()
        index.number(ABSENT, Strings.of([self.name]))
        for table in self.history.tables(starts) if in_full is None else in_full:
            own = table.where(
                index.find(ABSENT, without_ranking(self.query, table.groups.names)) >= 0
            )
            for number, part in own.split_by(rankings_of(self.query, own.groups.names)):
                found[number].append(part)
        return found

    def _summed(self, tables: list[SummaryTable]) -> SummaryTable:
        return merged([it.moved(0) for it in tables], self.query.counters)

    def _listed(self, number: int, tables: list[SummaryTable], request: Request) -> Settings:
        table = self._summed(tables)
        reports = self.history.reports(table, Window(0, ON_TIME)) if tables else []
        found: Settings = {
            "list": self.data.list_of(reports[0].cut_to(_LISTED)) if reports else None
        }
        if request.search and tables:
            found["matches"] = self._matches(number, table, request.search)
        return found

    def _matches(self, number: int, table: SummaryTable, search: str) -> list[object]:
        """The tracked keys that hold this text, and the key that is this text."""
        tracked = estimates_of(table).bounds
        text = spelled_keys(self.query, tracked.keys).to_arrow(pa.large_string())
        rows = np.flatnonzero(pc.match_substring(text, search, ignore_case=True))
        rows = rows[np.argsort(-np.abs(tracked.counts[rows]), kind="stable")[:_MATCHES]]
        keys = tracked.keys[rows].to_list()
        with suppress(UsageError):
            keys += stored_keys(self.query, number, [[search]]).to_list()
        stored = Strings.of(list(dict.fromkeys(keys)))
        found = bounds_of(table, np.zeros(len(stored), np.int64), stored)
        bounds = self.data.trace(plain_list(found.lower), plain_list(found.upper))
        return list(zip(self._numbered(number, stored), bounds, strict=True))

    def _charted(self, number: int, request: Request) -> Strings:
        """By default, the first ranking's heaviest keys in the range."""
        if request.keys is not None:
            return stored_keys(
                self.query, number, ([it] for at, it in request.keys if at == number)
            )
        tables = [] if number else self.rankings[number]
        reports = self.history.reports(self._summed(tables), Window(0, ON_TIME)) if tables else []
        items = [item for report in reports for item in report.items[:_SUGGESTED]]
        visible = (it for it in items if abs(it.count) >= _VISIBLE * abs(items[0].count))
        return stored_keys(self.query, number, (parts(it.key) for it in visible))

    def _totals(self, tables: list[SummaryTable]) -> list[object]:
        totals = [it.counters.totals[::2] - it.counters.totals[1::2] for it in tables]
        return list(map(self.data.number, plain_list(self._by_window(tables, totals, 1)[:, 0])))

    def _traces(self, number: int, keys: Strings) -> list[object]:
        tables, size = self.rankings[number], len(keys)
        if not size:
            return []
        found = [
            bounds_of(it, np.arange(len(it)).repeat(size), keys[np.tile(np.arange(size), len(it))])
            for it in tables
        ]
        lower = self._by_window(tables, [it.lower for it in found], size).T
        upper = self._by_window(tables, [it.upper for it in found], size).T
        traces = map(self.data.trace, map(plain_list, lower), map(plain_list, upper), strict=True)
        return list(zip(self._numbered(number, keys), traces, strict=True))

    def _by_window(self, tables: list[SummaryTable], values: list[Array], width: int) -> Array:
        """So many values for each of the tables' groups, as a row for each window."""
        joined = np.concatenate([ABSENT, *values]).reshape(-1, width)
        panes = np.concatenate([ABSENT, *(it.groups.panes for it in tables)])
        found = np.zeros((len(self.starts), width), joined.dtype)
        found[np.searchsorted(self.starts, panes)] = joined
        return found

    def _numbered(self, number: int, stored: Strings) -> list[int]:
        return [self.data.key(number, it) for it in labels_of(self.query, number, stored)]
