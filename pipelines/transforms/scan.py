"""Works through the tasks of a bounded job, and accounts for their rows."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import apache_beam as beam
from apache_beam.metrics import Metrics

from heavyhitters.pipelines import storage
from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.pipelines.plan.input import BadRows, Notation
from heavyhitters.pipelines.plan.output import check_text_suffix
from heavyhitters.pipelines.read.accounts import Accounts, RowCounts
from heavyhitters.pipelines.read.fields.conventions import Conventions
from heavyhitters.pipelines.read.layout import Layouts
from heavyhitters.pipelines.read.rows import Rows
from heavyhitters.pipelines.read.select import Selection
from heavyhitters.pipelines.read.sources.files import read_piece, settle_layout
from heavyhitters.pipelines.read.sources.pieces import Piece
from heavyhitters.pipelines.read.wanted import Wanted
from heavyhitters.pipelines.sinks.rejects import RejectsFile

from .handover import Reading, Task
from .monitor import Monitor

RECEIPTS = "receipts"
_REJECTS_HELD = 10_000


class FileScan:
    """Decodes pieces of files. The layouts of those that are split are settled as it is made."""

    def __init__(
        self,
        reading: Reading,
        wanted: Wanted,
        notation: Notation,
        selection: Selection | None = None,
    ) -> None:
        self.input, self.monitor = reading.input, reading.monitor
        self.wanted, self.notation, self.selection = wanted, notation, selection
        self.settled = {it: settle_layout(self.layouts(), it, selection) for it in reading.split}

    def __call__(self, pieces: Iterable[Piece]) -> Iterator[tuple[Rows, Conventions]]:
        layouts, listener = self.layouts(), self.monitor.listener
        for piece in pieces:
            layout = self.settled.get(piece.file)
            for block in read_piece(layouts, piece, self.selection, layout, listener.advance):
                if listener.stopping.is_set() or listener.failure:
                    raise listener.failure or JobError("the job was stopped")
                yield block

    def layouts(self) -> Layouts:
        return Layouts(self.input, self.wanted, self.notation)


class Receipt(NamedTuple):
    """For the rows that one thread has read."""

    order: int
    counts: RowCounts
    rejects: list[str]  # Parts of the rejects file.


@dataclass(frozen=True)
class Accounting:
    max_rejected: float
    rejects: RejectsFile | None
    monitor: Monitor

    @classmethod
    def of(cls, bad_rows: BadRows, monitor: Monitor) -> Accounting:
        rejects = None
        if bad_rows.rejects:
            check_text_suffix("--rejects", bad_rows.rejects)
            path = storage.resolved(bad_rows.rejects)
            rejects = RejectsFile(path, storage.hidden_beside(path, monitor.run))
            monitor.cleanup.callback(storage.remove, rejects.parts)
        return cls(bad_rows.max_rejected, rejects, monitor)

    def accounts(self) -> Accounts:
        return Accounts(keeps_rejects=self.rejects is not None, strict=True)

    def spill(self, accounts: Accounts, parts: list[str], least: int = _REJECTS_HELD) -> None:
        if self.rejects and len(accounts.rejects) >= least:
            parts.append(self.rejects.write_part(accounts.rejects))
            accounts.rejects.clear()

    def receipt(self, order: int, accounts: Accounts, parts: list[str]) -> Receipt:
        self.spill(accounts, parts, 1)
        return Receipt(order, accounts.counts, parts)

    def checked(self, receipts: beam.PCollection) -> beam.PCollection:
        """The job's `RowCounts`. It fails instead if they would make a report mislead."""
        once = receipts.pipeline | "OnceRead" >> beam.Impulse()
        return once | "CheckRows" >> beam.Map(self._check, beam.pvalue.AsIter(receipts))

    def _check(self, _: bytes, receipts: Iterable[Receipt]) -> RowCounts:
        counts, ordered = RowCounts(), sorted(receipts, key=lambda it: it.order)
        for receipt in ordered:
            counts.merge(receipt.counts)
        record_metrics(counts)
        with self.monitor.watching():
            if self.rejects:
                self.rejects.join(part for receipt in ordered for part in receipt.rejects)
                storage.remove(self.rejects.parts)
            counts.check(self.max_rejected)
        return counts


def record_metrics(counts: RowCounts) -> None:
    for name, rows in counts.totals().items():
        Metrics.counter("heavyhitters", f"rows_{name}").inc(rows)


def work_through[Part, Output](
    task: Task[Part], work: Callable[[int, list[Part]], Iterator[Output]], monitor: Monitor
) -> Iterator[Output | beam.pvalue.TaggedOutput]:
    """Runs `work` on each thread's parts. A `Receipt` that it gives goes out under `RECEIPTS`."""

    def watched(thread: int) -> Iterator[Output]:
        with monitor.watching():
            yield from work(task.number + thread, task.threads[thread])

    outputs: Iterable[Output] = watched(0)
    if len(task.threads) > 1:
        with ThreadPoolExecutor(len(task.threads)) as pool:
            outputs = chain(*pool.map(lambda it: list(watched(it)), range(len(task.threads))))
    for output in outputs:
        yield beam.pvalue.TaggedOutput(RECEIPTS, output) if isinstance(output, Receipt) else output
