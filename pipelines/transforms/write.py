"""`WriteReports`: one file for a job that ends, and a folder for a stream."""

import os
from collections.abc import Iterable
from itertools import chain
from operator import itemgetter

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from heavyhitters.pipelines import storage
from heavyhitters.pipelines.engine.reports import Report
from heavyhitters.pipelines.engine.stream import MicroBatch
from heavyhitters.pipelines.engine.traces import Chosen, Point, Traces, heaviest_listed
from heavyhitters.pipelines.plan import flags
from heavyhitters.pipelines.plan.errors import UsageError
from heavyhitters.pipelines.plan.output import Output
from heavyhitters.pipelines.plan.query import Query
from heavyhitters.pipelines.read.accounts import RowCounts
from heavyhitters.pipelines.sinks import folder
from heavyhitters.pipelines.sinks.formats import as_bytes, format_of
from heavyhitters.pipelines.sinks.formats.page import Page, place_of

from .handover import Reports, packed, unpacked, upstream_reports
from .monitor import Monitor
from .workers import Workers


class WriteReports(beam.PTransform):
    """Writes the reports of `HeavyHitters` as the command does, or prints them if given no path.

    `report` is the kind, where the suffix of `output` does not give it.
    """

    def __init__(
        self, output: str | os.PathLike[str] | None = None, report: str | None = None
    ) -> None:
        super().__init__()
        self.output = flags.parsed(Output, {"output": output, "report": report})

    def default_label(self) -> str:
        return "WriteReports"

    def display_data(self) -> dict[str, object]:
        return flags.given(vars(self.output))

    def expand(self, reports: beam.PCollection) -> beam.PCollection:
        sources = set(upstream_reports(reports))
        if len(sources) != 1:
            raise UsageError("WriteReports takes the reports of one HeavyHitters")
        (source,) = sources
        monitor, path = source.monitor, self.output.output and storage.resolved(self.output.output)
        if path and source.reading and any(file.path == path for file in source.reading.files):
            raise UsageError(f"WriteReports would overwrite the input {path}")
        page = source.page._replace(kind=self.output.kind(source.is_stream))
        page = page if path else page._replace(style=monitor.listener.style)
        whole = reports is source
        batches = source.batches if whole else reports | "Alone" >> beam.Map(_alone)
        is_inherited = not reports.windowing.is_default()
        if is_inherited and page.kind == "html":
            raise UsageError("a page needs HeavyHitters' own window, in place of WindowInto")
        if not source.is_stream:
            if is_inherited:
                batches |= "AllWindows" >> beam.WindowInto(GlobalWindows())
            fragments = beam.pvalue.AsIter(
                batches | "Render" >> beam.Map(_fragments, page, monitor)
            )
            charted = _charted(source) if page.kind == "html" and page.windowing.is_timed else {}
            write = beam.Map(_write, fragments, path, page, monitor, **charted)
            return source.accounts | "Write" >> write
        monitor.listener.output = path
        if path and not Workers.of(reports.pipeline).in_process:
            _ = source.accounts | "WriteCounts" >> beam.Map(_write_counts, path)
        # Only reports that come as whole revisions can share a file with their window's others.
        by_group = bool(
            (page.query.by or page.has_rankings)
            and (page.windowing.session_gap or is_inherited or not whole)
        )
        return batches | "Write" >> beam.Map(_write_revisions, path, page, by_group, monitor)


def _alone(report: Report) -> list[Report]:
    return [Report.of(report._asdict())]


def _charted(source: Reports) -> dict[str, object]:
    """Side inputs with the bounds of the heaviest keys in the windows that do not list them."""
    if not source.trace:
        return {}
    query, batches = source.page.query, beam.pvalue.AsIter(source.batches)
    chosen = source.accounts | "ChooseKeys" >> beam.Map(_choose, batches, query)
    return {
        "chosen": beam.pvalue.AsSingleton(chosen),
        "points": beam.pvalue.AsIter(source.trace(chosen)),
    }


def _choose(_: RowCounts, batches: Iterable[list[Report]], query: Query) -> Chosen:
    return heaviest_listed(query, list(chain.from_iterable(batches)))


def _fragments(reports: list[Report], page: Page, monitor: Monitor) -> bytes:
    writer = format_of(page)
    _note_doubts(reports, page, monitor)
    return packed([(place_of(it, page), writer.fragment(it, page)) for it in reports])


def _note_doubts(reports: list[Report], page: Page, monitor: Monitor) -> None:
    """A bare list of keys has no room to say so itself."""
    if page.kind == "keys" and not page.query.asked and not all(it.proven for it in reports):
        notice = f"the list is not proven, so keys that belong in it may be missing. {page.advice}"
        monitor.listener.say(notice.rstrip(), recurs=True)


def _write(
    counts: RowCounts,
    fragments: Iterable[bytes],
    path: str | None,
    page: Page,
    monitor: Monitor,
    chosen: Chosen | None = None,
    points: Iterable[list[Point]] = (),
) -> None:
    """In the pipeline, so that a job whose launcher has gone still ends with its output."""
    placed = chain.from_iterable(map(unpacked, fragments))
    ordered = [it for _, it in sorted(placed, key=itemgetter(0))]
    traces = Traces.of(page.query, chosen, chain.from_iterable(points)) if chosen else None
    text = format_of(page).document(ordered, page._replace(counts=counts, traces=traces))
    with monitor.watching():
        if path:
            storage.write_whole(path, as_bytes(text))
        else:
            monitor.listener.write(text)
    monitor.finished(counts)


def _write_revisions(
    reports: list[Report], path: str | None, page: Page, by_group: bool, monitor: Monitor
) -> None:
    _note_doubts(reports, page, monitor)
    with monitor.watching():
        if path:
            folder.write_reports(path, reports, page, by_group)
        else:
            monitor.listener.show(reports, page)


def _write_counts(batch: MicroBatch, path: str) -> None:
    if batch.reader is not None and batch.so_far:
        folder.write_counts(path, batch.reader, batch.so_far)
