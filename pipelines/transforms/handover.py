"""What our transforms hand to each other: PCollections that carry their part of the plan.

Which bytes are decoded, and how they are split, depends on the fields that are counted. So `Read`
gives what there is to read, and the step after it does the reading.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
from isal import isal_zlib

from heavyhitters.pipelines.plan.input import BadRows, Input, Notation
from heavyhitters.pipelines.read.sources.listing import File
from heavyhitters.pipelines.sinks.formats.page import Page
from heavyhitters.pipelines.sinks.own_files import OwnFiles

from .monitor import Monitor
from .schemas import in_schema, report_schema
from .workers import Workers


class Task[Part](NamedTuple):
    number: int
    threads: list[list[Part]]  # What each thread reads, in order.


def create_tasks[Part](parts: Sequence[list[Part]], threads: int) -> beam.PTransform:
    """At least one, so that even no input gets an answer."""
    starts = range(0, len(parts), threads)
    tasks = [Task(at, list(parts[at : at + threads])) for at in starts] or [Task(0, [[]])]
    return "Tasks" >> (beam.Create([packed(it) for it in tasks]) | beam.Map(unpacked))


def packed(value: object) -> bytes:
    """Beam copies, measures and bzips a pipeline's constants and side inputs, object by object."""
    return bytes(isal_zlib.compress(pickle.dumps(value), level=1))


def unpacked(data: bytes) -> Any:
    return pickle.loads(isal_zlib.decompress(data))


@dataclass(frozen=True)
class Reading:
    input: Input
    notation: Notation
    bad_rows: BadRows
    files: Sequence[File]
    split: Sequence[File]  # Those that are read in several pieces.
    workers: Workers
    monitor: Monitor
    own: OwnFiles
    readers: int = 1  # Of a stream.

    @property
    def pipes(self) -> list[File]:
        return [file for file in self.files if file.size is None]

    @property
    def follows_files(self) -> bool:
        return self.input.is_stream and not self.input.from_broker and not self.pipes


class _Carrier(beam.PCollection):
    def __init__(self, elements: beam.PCollection) -> None:
        """Beam knows a PCollection by its producer and tag, so this is the same one."""
        self.__dict__ = dict(vars(elements))


class Unread(_Carrier):
    """A `Task` of `Piece`s for each bundle of files, or what starts each reader of a stream."""

    def __init__(self, elements: beam.PCollection, reading: Reading) -> None:
        super().__init__(elements)
        self.reading = reading


class Outputs(NamedTuple):
    batches: beam.PCollection  # Lists of reports. On a stream, each is of whole revisions.
    # A bounded job's `RowCounts`, once its rows are checked and saved, or a stream's micro-batches.
    accounts: beam.PCollection
    # Adds the step that takes the keys `Chosen` for a chart to lists of their `Point`s.
    trace: Callable[[beam.PCollection], beam.PCollection] | None = None


class Reports(_Carrier):
    def __init__(
        self, outputs: Outputs, page: Page, monitor: Monitor, reading: Reading | None = None
    ) -> None:
        flatten = beam.FlatMap(in_schema, page.query).with_output_types(report_schema(page.query))
        super().__init__(outputs.batches | "Flatten" >> flatten)
        self.batches, self.accounts, self.trace = outputs
        self.page, self.monitor, self.reading = page, monitor, reading
        self.is_stream = reading.input.is_stream if reading else not self.is_bounded


def upstream_reports(elements: beam.PCollection) -> Iterator[Reports]:
    """Those that these elements were made from."""
    if isinstance(elements, Reports):
        yield elements
    elif elements.producer:
        for source in elements.producer.inputs:
            yield from upstream_reports(source)
