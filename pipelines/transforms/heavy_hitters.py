"""`HeavyHitters`: from what `Read` gives, rows with a schema or Arrow tables, to reports."""

from dataclasses import asdict, replace
from functools import partial
from typing import Self, Unpack

import apache_beam as beam
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows

from heavyhitters.pipelines import storage
from heavyhitters.pipelines.engine.summariser import Counting
from heavyhitters.pipelines.plan import flags
from heavyhitters.pipelines.plan.command import Plan, check_together
from heavyhitters.pipelines.plan.errors import refuse
from heavyhitters.pipelines.plan.input import BadRows, Notation
from heavyhitters.pipelines.plan.keywords import CountingKeywords, with_keywords
from heavyhitters.pipelines.plan.output import Saving
from heavyhitters.pipelines.plan.query import Query
from heavyhitters.pipelines.plan.unused import check_applies, unused_flags
from heavyhitters.pipelines.plan.windowing import Windowing
from heavyhitters.pipelines.read.defaults import formats_of, with_defaults
from heavyhitters.pipelines.read.select import Selection
from heavyhitters.pipelines.sinks.formats.page import Page
from heavyhitters.pipelines.sinks.saved.definition import definition
from heavyhitters.pipelines.sinks.saved.overlap import origin_of
from heavyhitters.pipelines.sinks.saved.store import SavedFolder
from heavyhitters.summaries.envelope import Settings

from . import bounded, keys
from .combiners import CountMinCombineFn, MisraGriesCombineFn
from .gather import STAMP, Gather, GatherByWindow
from .handover import Outputs, Reading, Reports, Unread
from .monitor import Monitor
from .save import Save
from .scan import Accounting, FileScan
from .summarise import SummariseFiles, SummariseTables
from .workers import Workers


class HeavyHitters(beam.PTransform):
    """The heaviest keys, with bounds: a `Report` for each window and group.

    The keywords are the command's flags, such as `key="client", weight="bytes", window="1m"`.
    Without `window`, rows and tables keep their own windows and triggers.
    `HeavyHitters.Globally` and `HeavyHitters.PerKey` take plain keys instead.
    """

    Globally, PerKey = keys.Globally, keys.PerKey

    @with_keywords(CountingKeywords)
    def __init__(self, **keywords: Unpack[CountingKeywords]) -> None:
        super().__init__()
        flags.check_known(keywords, "HeavyHitters", Query, Windowing, Saving, Notation, BadRows)
        self.query, self.windowing = (
            flags.parsed(Query, keywords),
            flags.parsed(Windowing, keywords),
        )
        self.saving, self.notation = (
            flags.parsed(Saving, keywords),
            flags.parsed(Notation, keywords),
        )
        self.bad_rows = flags.parsed(BadRows, keywords)
        ranged = self.windowing.from_ is not None or self.windowing.to is not None
        refuse(ranged, "from_ and to are for saved summaries: use where")

    @classmethod
    def of(cls, plan: Plan) -> Self:
        transform = cls()
        transform.query, transform.windowing = plan.query, plan.windowing
        transform.saving = plan.saving
        return transform

    def display_data(self) -> dict[str, object]:
        settings = flags.given({**asdict(self.query), **asdict(self.windowing)})
        return {name: str(value) for name, value in settings.items() if value != ()}

    def expand(self, rows: beam.PCollection) -> beam.PCollection:
        if not isinstance(rows, Unread):
            return self._of_rows(rows)
        reading, source = rows.reading, rows.reading.input
        check_together(self.query, self.windowing, self.saving, source.is_stream)
        notation = flags.agreed(reading.notation, self.notation)
        bad_rows, monitor = flags.agreed(reading.bad_rows, self.bad_rows), reading.monitor
        windowing = self.windowing.in_zone(notation.timezone)
        check_applies(source, formats := formats_of(source, reading.files))
        query = with_defaults(self.query, windowing.is_timed, source, reading.files)
        settings = source, query, windowing, self.saving, notation, bad_rows
        for notice in unused_flags(*settings, formats):
            monitor.listener.say(notice)
        defined = definition(source, notation, query, windowing, self.saving)
        folder = self._folder(defined, reading)
        if source.is_stream:
            from . import unbounded

            windowing = windowing.for_stream(not (query.time or source.from_broker))
            counting = self._counting(query, windowing)
            outputs = unbounded.build(rows, counting, notation, bad_rows, folder, defined)
            page = Page(query, windowing, "Try a larger --capacity.")
            return Reports(outputs, page, monitor, reading)

        sizes = [file.size for file in reading.files]
        refuse(
            None in sizes and (query.exact or folder),
            "exact and save read the input twice, which a pipe does not allow",
        )
        passes = 2 if query.exact else 1
        monitor.listener.expect(None if None in sizes else passes * sum(filter(None, sizes)))
        selection = Selection(query, windowing.is_timed)
        scan = FileScan(reading, selection.wanted, notation, selection)
        save = Save(rows, scan.layouts(), folder) if folder else None
        step = partial(SummariseFiles, scan=scan)
        counting = self._counting(query, windowing)
        return _bounded(rows, step, counting, Accounting.of(bad_rows, monitor), save)

    def _of_rows(self, rows: beam.PCollection) -> Reports:
        query, windowing = self.query, self.windowing.in_zone(self.notation.timezone)
        check_together(query, windowing, self.saving, is_stream=not rows.is_bounded)
        refuse(not query.key, "give key, the field to count")
        refuse(self.saving.save, "save needs the rows from Read, which knows what was saved before")
        if windowing.is_timed:
            query = replace(query, time=query.time or STAMP)
            if not rows.windowing.is_default():
                rows |= "OwnWindows" >> beam.WindowInto(GlobalWindows())
        is_plain = rows.is_bounded and rows.windowing.is_default()
        if windowing.is_timed and not is_plain:
            windowing = windowing.for_stream(by_arrival=False)
        counting, monitor = self._counting(query, windowing), Monitor()
        gather: beam.DoFn = Gather(counting.selection.wanted)
        if query.time == STAMP or not is_plain:
            gather = GatherByWindow(counting.selection.wanted, rows.windowing.timestamp_combiner)
        tables = rows | "Gather" >> beam.ParDo(gather).with_output_types(pa.Table)
        if not is_plain:
            return self._as_they_come(tables, counting, monitor)
        step = partial(SummariseTables, notation=self.notation)
        return _bounded(tables, step, counting, Accounting.of(self.bad_rows, monitor), None)

    def _as_they_come(
        self, tables: beam.PCollection, counting: Counting, monitor: Monitor
    ) -> Reports:
        from . import inherited, unbounded
        from .windows import StreamWindows

        query, rejects = counting.selection.query, self.bad_rows.rejects
        refuse(query.exact, "exact needs the global window: give window in place of WindowInto")
        summariser = inherited.TableSummariser(
            counting, self.notation, bool(rejects), tables.is_bounded
        )
        batches = tables | "Summarise" >> beam.Map(summariser.batch_of)
        if not tables.is_bounded:
            unbounded.account_for(batches, rejects and storage.resolved(rejects), monitor)
        if counting.windowing.is_timed:
            outputs = Outputs(
                unbounded.in_state(batches, StreamWindows(counting, None, monitor)), batches
            )
        else:
            accounting = Accounting.of(self.bad_rows, monitor)
            outputs = inherited.in_beams_windows(batches, counting, accounting)
        return Reports(outputs, Page(query, counting.windowing, "Try a larger capacity."), monitor)

    def _counting(self, query: Query, windowing: Windowing) -> Counting:
        saving = self.saving
        sketch = (
            CountMinCombineFn(saving.sketch_width, saving.sketch_depth) if saving.save else None
        )
        return Counting(
            selection=Selection(query, windowing.is_timed),
            windowing=windowing,
            combiner=MisraGriesCombineFn.per_group(query.counters, dropped=sketch),
            tracks_times=bool(saving.save or windowing.session_gap),
        )

    def _folder(self, defined: Settings, reading: Reading) -> SavedFolder | None:
        saving, source = self.saving, reading.input
        if not saving.save:
            return None
        folder = SavedFolder(
            path=storage.resolved(saving.save),
            definition=defined,
            origin=origin_of(source.paths),
            run=reading.monitor.run,
            by_content=not source.is_stream
            or (reading.workers.in_process and reading.follows_files),
            replace=saving.replace,
            keep=saving.keep,
        )
        folder.open()
        return folder


def _bounded(
    elements: beam.PCollection,
    step: bounded.Step,
    counting: Counting,
    accounting: Accounting,
    save: Save | None,
) -> Reports:
    query, windowing = counting.selection.query, counting.windowing
    refuse(
        windowing.is_timed and not query.time,
        "windows need --time, the field that holds each row's time",
    )
    shards = Workers.of(elements.pipeline).group_shards
    outputs = bounded.build(elements, step, counting, accounting, shards, save)
    page = Page(query, windowing, "Try --exact or a larger --capacity.")
    return Reports(outputs, page, accounting.monitor, getattr(elements, "reading", None))
