"""The first stage: reads a task's files and sends on summaries, never rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam

from heavyhitters.summaries.jit import Array
from heavyhitters.summaries.tally import UNLIMITED, Tally

from ..counting import TALLY_BYTES, count, record_metrics
from ..errors import JobError
from ..fields.select import Books
from ..job import Job
from ..local import watcher_of
from ..sources.files import read_piece
from ..sources.listing import Piece
from .exact import Candidates, Doubts
from .shards import Sharding

BOOKS = "books"
_CACHED_BYTES = 4 << 20
_REJECTS_HELD = 10_000


class Summarise(beam.DoFn):
    """Gives (shard, table), and `Books` under their own tag. With `doubts` it is the recount."""

    def __init__(self, job: Job, sharding: Sharding) -> None:
        self.job, self.sharding = job, sharding

    def process(
        self, task: tuple[int, Sequence[Piece]], doubts: Iterable[Doubts] | None = None
    ) -> Iterator[Any]:
        candidates = None if doubts is None else Candidates(self.sharding, doubts)
        if candidates is None or candidates.index.size:
            try:
                yield from self._read(*task, candidates)
            except JobError:
                watcher_of(self.job).stopping.set()  # The other threads need not read on.
                raise

    def _read(
        self, number: int, pieces: Sequence[Piece], candidates: Candidates | None
    ) -> Iterator[Any]:
        job, watcher = self.job, watcher_of(self.job)
        capacity, sketch = (UNLIMITED, None) if candidates else (job.counters, job.sketch)
        tally, books, seen, sent = Tally(capacity, sketch), Books(job), _Times(), 0
        for piece in pieces:
            for selector, rows in read_piece(job, piece, watcher.advance):
                if watcher.stopping.is_set():
                    return
                columns = selector.select(rows, books)
                held = tally.nbytes
                moved_on = seen.moved_on(columns.times, job.slice)
                if held > TALLY_BYTES or (held > _CACHED_BYTES and moved_on):
                    yield from self.sharding.split(tally.table())
                    tally, seen = Tally(capacity, sketch), _Times()
                count(job, tally, columns, books, candidates.among(columns) if candidates else None)
                if len(books.rejects) >= _REJECTS_HELD:
                    yield from self._hand_in(books, (number, sent := sent + 1), candidates)
                    books = Books(job)
        yield from self.sharding.split(tally.table())
        yield from self._hand_in(books, (number, sent + 1), candidates)

    def _hand_in(
        self, books: Books, order: tuple[int, int], candidates: Candidates | None
    ) -> Iterator[Any]:
        if not candidates:
            record_metrics(books.ledger)
            yield beam.pvalue.TaggedOutput(BOOKS, (order, books))


class _Times:
    """Notices input that is in order of time, whose finished windows need not stay in the cache."""

    def __init__(self) -> None:
        self.range: tuple[int, int] | None = None

    def moved_on(self, times: Array | None, length: int) -> bool:
        if times is None or not len(times):
            return False
        low, high = int(times.min()) // length, int(times.max()) // length
        oldest, newest = self.range or (low, high)
        self.range = min(low, oldest), max(high, newest)
        return oldest < newest and not low <= (oldest + newest) / 2 <= high
