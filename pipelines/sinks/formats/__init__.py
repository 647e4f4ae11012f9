"""Ways to write reports. A new one is a module here, and a line in `plan.output`.

Each has `fragment`, which workers call on each report, and `document`, which joins fragments.
"""

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from heavyhitters.pipelines.engine.reports import Report

from .page import Page, place_of

type Fragment = object


class ReportFormat(Protocol):
    def fragment(self, report: Report, page: Page) -> Fragment: ...

    def document(self, fragments: Sequence[Fragment], page: Page) -> Iterator[Any]:
        """Text, or the bytes of a kind that only goes to a file."""


def format_of(page: Page) -> ReportFormat:
    is_history = page.kind == "table" and page.query.asked and page.windowing.is_timed
    return cast(ReportFormat, import_module(f".{'history' if is_history else page.kind}", __name__))


def as_bytes(pieces: Iterable[str | bytes]) -> Iterator[bytes]:
    return (it.encode() if isinstance(it, str) else it for it in pieces)


def render(reports: Iterable[Report], page: Page) -> Iterator[str]:
    writer = format_of(page)
    return writer.document(
        [writer.fragment(it, page) for it in sorted(reports, key=lambda it: place_of(it, page))],
        page,
    )
