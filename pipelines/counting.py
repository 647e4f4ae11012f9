"""Puts selected rows into a tally, in batch and on streams alike."""

from apache_beam.metrics import Metrics

from heavyhitters.summaries.jit import Array
from heavyhitters.summaries.tally import Tally

from .fields.select import Books, Columns
from .job import Job
from .ledger import Ledger

TALLY_BYTES = 128 << 20  # A worker passes on what it holds once it has this much.


def count(
    job: Job, tally: Tally, columns: Columns, books: Books, only: Array | None = None
) -> None:
    times, slices = columns.times, None
    if times is not None and len(times):
        slices = times // job.slice * job.slice
        books.ledger.latest = max(books.ledger.latest, int(times.max()))
    tracked = times if job.session_gap or job.save else None
    tally.add(columns.keys, columns.weights, slices, columns.groups, tracked, only)


def record_metrics(ledger: Ledger) -> None:
    for name, rows in ledger.counts().items():
        Metrics.counter("heavyhitters", f"rows_{name}").inc(rows)
