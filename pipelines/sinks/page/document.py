"""The JSON that the page draws. `data.js` is its reader.

A key has a number, and an `id` by which addresses and requests name it. A group has its windows in
order, and for each ranking: `totals`, the `lists` by place of window, and the bounds in every
window of some keys (`traces`) and of all others (`rest`).
"""

from collections.abc import Iterable, Sequence

from heavyhitters.pipelines.engine.keys import key_text, prefixes_around
from heavyhitters.pipelines.engine.reports import Report
from heavyhitters.pipelines.plan.units import show_duration
from heavyhitters.pipelines.read.fields.text import Label
from heavyhitters.pipelines.sinks.formats.page import Page
from heavyhitters.pipelines.sinks.formats.spelling import label
from heavyhitters.pipelines.sinks.visible import visible
from heavyhitters.summaries.columns.weights import Weight
from heavyhitters.summaries.envelope import Settings


class Document:
    def __init__(self, page: Page) -> None:
        self.page, self.has_fractions = page, False
        self._keys: dict[tuple[int, Label], int] = {}

    def key(self, ranking: int, key: Label) -> int:
        return self._keys.setdefault((ranking, key), len(self._keys))

    def number(self, value: Weight) -> Weight | str:
        """JavaScript would round a larger whole number."""
        if isinstance(value, float):
            self.has_fractions = True
            return value
        return value if abs(value) <= 2**53 else str(value)

    def bounds(self, lower: Weight, upper: Weight) -> object:
        return self.number(lower) if lower == upper else [self.number(lower), self.number(upper)]

    def trace(self, lower: Iterable[Weight], upper: Iterable[Weight]) -> list[object]:
        return list(map(self.bounds, lower, upper, strict=True))

    def list_of(self, report: Report) -> Settings:
        ranking = self.page.ranking_of(report)
        items = [
            [self.key(ranking, it.key), self.bounds(it.lower, it.upper), int(it.certain)]
            + ([] if it.own_upper is None else [self.bounds(it.own_lower or 0, it.own_upper)])
            for it in report.items
        ]
        total, ceiling = map(self.number, (report.total, report.unlisted_at_most))
        return {"total": total, "ceiling": ceiling, "proven": report.proven, "items": items}

    def group(self, group: Label, **series: object) -> Settings:
        return {"id": key_text(group), "label": label(group), **series}

    def finished(self, groups: Sequence[Settings], **more: object) -> Settings:
        return {"about": self._about(), "keys": self._described_keys(), "groups": groups, **more}

    def _about(self) -> Settings:
        query, windowing, counts = self.page.query, self.page.windowing, self.page.counts
        step = windowing.against or windowing.period
        return {
            "rankings": list(map(label, query.rankings)),
            "by": label(query.by) if query.by else None,
            "weight": query.weight and visible(query.weight),
            "where": query.where and visible(query.where),
            "share": query.share,
            "least": query.min_count,
            "prefixes": query.prefixes,
            "looksUp": bool(query.asked),
            "timed": windowing.is_timed,
            "zone": windowing.zone or "UTC",
            "against": show_duration(step) if windowing.changes else None,
            "advice": self.page.advice,
            "fractions": self.has_fractions,
            "rows": str(counts) if counts else None,
        }

    def _described_keys(self) -> list[Settings]:
        found, kind = list[Settings](), self.page.query.prefixes
        for ranking, key in self._keys:
            found.append(
                {"ranking": ranking, "id": f"{ranking}:{key_text(key)}", "label": label(key)}
            )
            if kind and isinstance(key, str):
                wider = (self._keys.get((ranking, it)) for it in prefixes_around(kind, key))
                found[-1]["within"] = [it for it in wider if it is not None]
        return found
