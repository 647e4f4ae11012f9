"""The bounds of chosen keys in every window, listed there or not, for a chart."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from heavyhitters.pipelines.plan.query import Query
from heavyhitters.pipelines.read.fields.text import Label, labels
from heavyhitters.summaries.columns.index import KeyIndex
from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.columns.strings import Strings, ranges, running_total
from heavyhitters.summaries.columns.weights import Weight, plain_list
from heavyhitters.summaries.grouped.bounds import bounds_of, estimates_of
from heavyhitters.summaries.grouped.table import SummaryTable

from .keys import labels_of, parts, stored_keys
from .rankings import by_ranking
from .reports import Report

type Series = tuple[int, Label]  # A ranking's number, and a group.
type Chosen = dict[Series, Strings]  # The keys of each, heaviest first.

# A page has room for so many bounds, of from 8 to 100 keys in each series.
_ROOM, _FEWEST_KEYS, _MOST_KEYS = 400_000, 8, 100


class Point(NamedTuple):
    """One series in one window. The last bounds are those of every key that is not chosen."""

    series: Series
    start: int
    lower: list[Weight]
    upper: list[Weight]


class Traces(NamedTuple):
    keys: dict[Series, Sequence[Label]]
    points: dict[tuple[Series, int], Point]

    @classmethod
    def of(cls, query: Query, chosen: Chosen, points: Iterable[Point]) -> Traces:
        keys = {series: labels_of(query, series[0], it) for series, it in chosen.items()}
        return cls(keys, {(it.series, it.start): it for it in points})


def heaviest_listed(query: Query, reports: Sequence[Report]) -> Chosen:
    weights: defaultdict[Series, dict[Label, float]] = defaultdict(dict)
    for report in reports:
        own = weights[query.key.index(report.ranking), report.group]
        for item in report.items:
            own[item.key] = own.get(item.key, 0) + abs(item.count)
    most = min(max(_ROOM // max(len(reports), 1), _FEWEST_KEYS), _MOST_KEYS)
    return {
        series: stored_keys(query, series[0], map(parts, nlargest(most, own, own.__getitem__)))
        for series, own in weights.items()
    }


def points_of(query: Query, windows: SummaryTable, chosen: Chosen) -> Iterator[Point]:
    for ranking, own, names in by_ranking(query, windows.groups.names):
        table, series = windows.where(own), [(ranking, it) for it in labels(names, len(query.by))]
        places = {it: place for place, it in enumerate(dict.fromkeys(series))}
        columns = [chosen.get(it, Strings.blank(0)) for it in places]
        edges = running_total(np.array(list(map(len, columns))))
        which = np.array([places[it] for it in series])
        sizes = np.diff(edges)[which]
        groups = np.repeat(np.arange(len(table)), sizes)
        keys = Strings.concat(columns)[ranges(edges[which], sizes)]
        found, (least, most) = bounds_of(table, groups, keys), _of_the_rest(table, groups, keys)
        lower, upper, ends = (
            plain_list(found.lower),
            plain_list(found.upper),
            sizes.cumsum().tolist(),
        )
        for group, start in enumerate(table.groups.panes.tolist()):
            rows = slice(ends[group] - int(sizes[group]), ends[group])
            yield Point(
                series[group], start, [*lower[rows], least[group]], [*upper[rows], most[group]]
            )


def _of_the_rest(
    table: SummaryTable, groups: Array, keys: Strings
) -> tuple[list[Weight], list[Weight]]:
    estimates, index = estimates_of(table), KeyIndex()
    index.number(groups, keys)
    tracked = estimates.bounds
    others = tracked[np.flatnonzero(index.find(tracked.groups, tracked.keys) < 0)]
    least, most = -estimates.offsets[:, 1], estimates.offsets[:, 0].copy()
    np.minimum.at(least, others.groups, others.lower)
    np.maximum.at(most, others.groups, others.upper)
    return plain_list(least), plain_list(most)
