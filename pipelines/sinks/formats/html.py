"""The page as one file, with all its reports as data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from heavyhitters.pipelines.engine.reports import Report
from heavyhitters.pipelines.read.fields.text import Label
from heavyhitters.pipelines.sinks.page.document import Document
from heavyhitters.pipelines.sinks.page.markup import markup
from heavyhitters.summaries.envelope import Settings

from .page import Page, micros


def fragment(report: Report, page: Page) -> Report:
    return report


def document(reports: Sequence[Report], page: Page) -> Iterator[str]:
    data, groups = Document(page), defaultdict(list)
    for report in reports:
        groups[report.group].append(report)
    by_weight = sorted(groups, key=lambda group: -sum(abs(it.total) for it in groups[group]))
    return markup(data.finished([_group(data, group, groups[group]) for group in by_weight]))


def _group(data: Document, group: Label, reports: list[Report]) -> Settings:
    ends = {_moment(it.window_start): _moment(it.window_end) for it in reports}
    places = {start: place for place, start in enumerate(ends)}
    rankings = [_traced(data, (it, group), list(ends)) for it in range(len(data.page.query.key))]
    for report in reports:
        ranking, place = (
            rankings[data.page.ranking_of(report)],
            places[_moment(report.window_start)],
        )
        ranking["lists"][place] = data.list_of(report)
        ranking["totals"][place] = data.number(report.total)
    starts_and_ends = {
        "starts": [it // 1000 for it in ends],
        "ends": [it // 1000 for it in ends.values()],
    }
    return data.group(group, **starts_and_ends, timings={}, rankings=rankings)


def _traced(data: Document, series: tuple[int, Label], starts: list[int]) -> Settings:
    found: Settings = {"totals": [0] * len(starts), "lists": {}, "traces": [], "rest": None}
    if traces := data.page.traces:
        keys = traces.keys.get(series, ())
        points, zeros = [traces.points.get((series, it)) for it in starts], [0] * (len(keys) + 1)
        lower = zip(*(it.lower if it else zeros for it in points), strict=True)
        upper = zip(*(it.upper if it else zeros for it in points), strict=True)
        *own, found["rest"] = map(data.trace, lower, upper, strict=True)
        found["traces"] = [
            [data.key(series[0], key), it] for key, it in zip(keys, own, strict=True)
        ]
    return found


def _moment(text: str | None) -> int:
    return micros(text) if text else 0
