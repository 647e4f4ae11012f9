"""Reads a Kafka topic in blocks. It joins no consumer group: a checkpoint keeps its position."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, cast

import numpy as np
from confluent_kafka import (
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.pipelines.read.layout import Layouts
from heavyhitters.summaries.columns.jit import ABSENT, Array

from .kafka_topic import CONNECT_SECONDS, Topic
from .messages import MessageBlocks
from .stream import POLL_SECONDS, Delivery, Position, Progress, Reader, Say

type Fetched = Any  # A `Message`, whose stubs allow for None where a fetched one has none.

_DISCOVERY_SECONDS = 5.0
_BATCH = 500
_LAST_MESSAGES = 40


@dataclass
class _Run:
    """What one poll took from one partition."""

    bodies: list[bytes] = field(default_factory=list)
    millis: list[Array] = field(default_factory=list)
    offsets: list[Sequence[int]] = field(default_factory=list)
    at_end: bool = False


class KafkaReader(Reader):
    """Reads the partitions that leave `number` when divided by `readers`, new ones too."""

    def __init__(
        self,
        layouts: Layouts,
        position: Position,
        *,
        number: int,
        readers: int,
        with_times: bool,
        say: Say,
    ) -> None:
        self.source, self.number, self.readers = layouts.input, number, readers
        self.with_times, self.say = with_times, say
        self.topic, self._blocks = Topic(self.source), MessageBlocks(layouts)
        self._offsets: dict[int, int] = dict(position or ())
        self._from_latest = False
        self._out_of_range: set[int] = set()
        self._backlog: dict[int, int] = {}
        self._progress: dict[Hashable, Progress] = {}
        self._others: list[int] = []
        self._discovered = 0.0
        self._peeker: Topic | None = None

    def poll(self) -> Sequence[Delivery]:
        if time.monotonic() > self._discovered + _DISCOVERY_SECONDS:
            self._discover()
        runs = self._consume(self.topic, POLL_SECONDS)
        if self.topic.last_error:
            self.failures += 1
            self.say(f"waiting for Kafka: {self.topic.last_error}", recurs=True)
            self.topic.last_error = ""
        for partition, run in runs.items():
            if run.bodies:
                self._offsets[partition] = run.offsets[-1][-1] + 1
            in_backlog = self._offsets[partition] < self._backlog.get(partition, 0)
            behind = Progress.BACKLOG if in_backlog else Progress.BEHIND
            self._progress[partition] = Progress.CAUGHT_UP if run.at_end else behind
        if self._out_of_range:
            self._skip_gaps()
        return self._deliveries(runs)

    def skip_to_end(self) -> Sequence[Delivery]:
        self._from_latest = True
        self._discover()
        return self._last_messages(list(self._offsets))

    def partitions(self) -> dict[Hashable, Progress]:
        return self._progress or {None: Progress.BACKLOG}

    def position(self) -> Position:
        return list(self._offsets.items()) or None

    def peek(self) -> Sequence[Delivery]:
        return self._last_messages(self._others)

    def _last_messages(self, partitions: list[int]) -> Sequence[Delivery]:
        if not partitions:
            return ()
        peeker = self._peeker = self._peeker or Topic(self.source)
        try:
            ends = {partition: peeker.ends(partition) for partition in partitions}
        except KafkaException, TypeError:  # The broker is away.
            return ()
        peeker.consumer.assign(
            [
                TopicPartition(peeker.name, partition, max(low, high - _LAST_MESSAGES))
                for partition, (low, high) in ends.items()
            ]
        )
        runs = self._consume(peeker, 0.5)
        peeker.consumer.unassign()
        return self._deliveries(runs)

    def close(self) -> None:
        for topic in filter(None, (self.topic, self._peeker)):
            topic.consumer.close()

    def _discover(self) -> None:
        """A broker that is away is asked again later."""
        try:
            partitions = self.topic.partitions(1.0 if self._progress else CONNECT_SECONDS)
            own = [it for it in partitions if it % self.readers == self.number]
            ends = {it: self.topic.ends(it) for it in own if it not in self._progress}
        except (JobError, KafkaException, TypeError) as error:
            self.topic.last_error = self.topic.last_error or str(error)
            return
        finally:
            self._discovered = time.monotonic()
        for partition, (low, high) in ends.items():
            self._offsets.setdefault(partition, high if self._from_latest else low)
            self._backlog[partition], self._progress[partition] = high, Progress.BACKLOG
        if ends:
            starts = [TopicPartition(self.topic.name, it, self._offsets[it]) for it in ends]
            self.topic.consumer.incremental_assign(starts)
        self._from_latest, self._others = False, [it for it in partitions if it not in own]

    def _skip_gaps(self) -> None:
        """Goes on from the oldest message of each partition that has lost its place."""
        for partition in sorted(self._out_of_range):
            try:
                low, high = self.topic.ends(partition)
            except KafkaException, TypeError:  # The broker is away.
                return
            wanted, where = (
                self._offsets[partition],
                f"{self.source.paths[0]}, partition {partition}",
            )
            if wanted < low:
                self.say(
                    f"{where}: offsets {wanted} to {low - 1} were deleted before they were read"
                )
            elif wanted > high:
                self.say(f"{where} has lost offsets {high} to {wanted - 1}: reading on from {low}")
            self._offsets[partition] = wanted if low <= wanted <= high else low
            start = [TopicPartition(self.topic.name, partition, self._offsets[partition])]
            self.topic.consumer.incremental_unassign(start)
            self.topic.consumer.incremental_assign(start)
            self._out_of_range.remove(partition)

    def _consume(self, topic: Topic, seconds: float) -> dict[int, _Run]:
        """Takes messages apart a few at a time, while they are still in the cache."""
        runs: defaultdict[int, _Run] = defaultdict(_Run)
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            messages = topic.consumer.consume(_BATCH, left)
            has_events = any(map(Message.error, messages))
            if has_events:
                messages = [it for it in messages if self._is_row_or_end(it)]
            for partition, rows in _by_partition(messages):
                runs[partition].at_end = bool(rows[-1].error())
                self._take(
                    runs[partition], [it for it in rows if not it.error()] if has_events else rows
                )
        return runs

    def _is_row_or_end(self, message: Fetched) -> bool:
        error = message.error()
        if error is None or error.code() == KafkaError._PARTITION_EOF:
            return True
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._out_of_range |= {message.partition()} & self._offsets.keys()
        elif error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise JobError(f"cannot read {self.source.paths[0]}: {error.str()}")
        else:
            self.topic.note_error(error)
        return False

    def _take(self, run: _Run, rows: list[Fetched]) -> None:
        if rows:
            offsets = range(rows[0].offset(), rows[-1].offset() + 1)
            # Compaction and transactions leave gaps.
            run.offsets.append(
                offsets if len(offsets) == len(rows) else [it.offset() for it in rows]
            )
            run.bodies += cast(Iterable[bytes], map(Message.value, rows))
            if self.with_times:
                stamps = map(itemgetter(1), map(Message.timestamp, rows))
                run.millis.append(np.fromiter(stamps, np.int64, len(rows)))

    def _deliveries(self, runs: dict[int, _Run]) -> list[Delivery]:
        deliveries = []
        for partition, run in ((partition, run) for partition, run in runs.items() if run.bodies):
            # A tombstone has no body.
            bodies = run.bodies if all(run.bodies) else [it or b"" for it in run.bodies]
            times = np.concatenate([ABSENT, *run.millis]) * 1000
            times[times < 0] = time.time_ns() // 1000  # Old producers send none.
            blocks = self._blocks.of(bodies, times, _positions(partition, run.offsets))
            deliveries += [Delivery(partition, *it) for it in blocks]
        return deliveries


def _by_partition(messages: list[Fetched]) -> list[tuple[int, list[Fetched]]]:
    partition_of = cast(Callable[[Fetched], int], Message.partition)
    partitions = set(map(partition_of, messages))
    if len(partitions) == 1:
        return [(partitions.pop(), messages)]
    return [(partition, list(some)) for partition, some in groupby(messages, partition_of)]


def _positions(partition: int, offsets: list[Sequence[int]]) -> Callable[[int], str]:
    flat = cache(lambda: list(chain.from_iterable(offsets)))
    return lambda place: f"partition {partition}, offset {flat()[place]}"
