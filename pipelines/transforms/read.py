"""`Read`: finds what there is to read, and divides it among the workers."""

import os
import shutil
import sys
import tempfile
from argparse import ArgumentParser
from dataclasses import replace
from typing import Self, Unpack

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from heavyhitters.pipelines import storage
from heavyhitters.pipelines.plan import flags
from heavyhitters.pipelines.plan.command import Plan
from heavyhitters.pipelines.plan.errors import refuse
from heavyhitters.pipelines.plan.formats import is_binary
from heavyhitters.pipelines.plan.input import STANDARD_INPUT, BadRows, Input, Notation
from heavyhitters.pipelines.plan.keywords import ReadKeywords, with_keywords
from heavyhitters.pipelines.read.sources.listing import (
    File,
    check_exist,
    is_pattern,
    list_files,
    matching,
)
from heavyhitters.pipelines.read.sources.pieces import deal
from heavyhitters.pipelines.read.sources.pubsub import subscription_of
from heavyhitters.pipelines.sinks.own_files import OwnFiles

from .handover import Reading, Unread, create_tasks
from .monitor import Monitor
from .workers import Workers


class Read(beam.PTransform):
    """Files, folders, globs, standard input, Kafka or Pub/Sub, for `HeavyHitters` or `ToArrow`.

    The keywords are the command's flags for reading, such as `format="csv"` or `follow=True`.
    """

    @with_keywords(ReadKeywords)
    def __init__(self, *inputs: str | os.PathLike[str], **keywords: Unpack[ReadKeywords]) -> None:
        super().__init__()
        flags.check_known(keywords, "Read", Input, Notation, BadRows)
        self.input = flags.parsed(Input, keywords, paths=tuple(os.fspath(it) for it in inputs))
        self.notation = flags.parsed(Notation, keywords)
        self.bad_rows = flags.parsed(BadRows, keywords)
        self._monitor: Monitor | None = None
        self._threads: int | None = None
        self._twice = False
        self._own = OwnFiles(rejects=self.bad_rows.rejects)

    @classmethod
    def of(cls, plan: Plan, monitor: Monitor, threads: int) -> Self:
        read = cls(*plan.input.paths)
        read.input, read.notation, read.bad_rows = plan.input, plan.notation, plan.bad_rows
        read._monitor, read._threads, read._twice = (
            monitor,
            threads,
            plan.query.exact or bool(plan.saving.save),
        )
        read._own = OwnFiles(plan.output.output, plan.bad_rows.rejects)
        return read

    def default_label(self) -> str:
        return "Read"

    def display_data(self) -> dict[str, object]:
        return {"inputs": ", ".join(self.input.paths), "follow": self.input.follow}

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        config = self.input.kafka_config
        source = replace(
            self.input,
            paths=tuple(path.removeprefix("file://") for path in self.input.paths),
            kafka_config=config and storage.resolved(config),
            state=self.input.state and storage.resolved(self.input.state),
        )
        workers, monitor = Workers.of(begin.pipeline, self._threads), self._monitor or Monitor()
        reading = Reading(source, self.notation, self.bad_rows, (), (), workers, monitor, self._own)
        if source.is_stream:
            reading = _checked_stream(reading, begin.pipeline)
            if source.from_pubsub and not workers.in_process:
                return Unread(begin | _pubsub(source.paths[0]), reading)
            readers = 1 if workers.in_process else reading.readers
            return Unread(begin | beam.Create(range(readers), reshuffle=False), reading)
        files = list_files(source.paths, self._own)
        if self._twice or is_binary(source.format):
            files = [file if file.size is not None else _spooled(file, monitor) for file in files]
        parts = deal(files, workers.bundles * workers.threads, workers.task_bytes)
        split = dict.fromkeys(piece.file for part in parts for piece in part if piece.start)
        tasks = begin | create_tasks(parts, workers.threads)
        return Unread(tasks, replace(reading, files=files, split=list(split)))


def _checked_stream(reading: Reading, pipeline: beam.Pipeline) -> Reading:
    source, is_local = reading.input, reading.workers.in_process
    refuse(source.state and not is_local, "--state is for local streams: a cluster keeps its own")
    is_portable = not is_local and _is_portable(pipeline)
    if is_portable:
        pipeline.options.view_as(_FlinkOptions).finish_bundle_before_checkpointing = True
    if source.from_pubsub:
        subscription_of(source.paths[0])
        refuse(
            is_portable,
            "Beam's Python reader of Pub/Sub runs only on Dataflow: run there or locally, "
            "or relay the topic to Kafka",
        )
        return reading
    if source.from_kafka:
        from heavyhitters.pipelines.read.sources.kafka_topic import count_partitions

        return replace(reading, readers=count_partitions(source))
    files: list[File] = []
    for path in source.paths:
        refuse(not storage.is_local(path), f"--follow reads local or mounted files, not {path}")
        found = matching(path, unreadable=lambda _: None)
        files += (found := [it for it in found if _is_followed(it, path, reading.own)])
        if not found and (is_pattern(path) or storage.exists(path)):
            reading.monitor.listener.say(f"waiting for files in {path}")
    pipes = [file for file in files if file.size is None]
    refuse(pipes and len(pipes) < len(source.paths), "--follow takes pipes or files, not both")
    if not is_local:
        check_exist(source.paths)
    return replace(reading, files=files)


def _is_portable(pipeline: beam.Pipeline) -> bool:
    from apache_beam.runners.portability.portable_runner import PortableRunner

    return isinstance(pipeline.runner, PortableRunner)


class _FlinkOptions(PipelineOptions):
    """Flink otherwise keeps what a bundle gives during a checkpoint until the next bundle starts.

    The step that starts the readers has only one, so they might never start.
    """

    @classmethod
    def _add_argparse_args(cls, parser: ArgumentParser) -> None:
        parser.add_argument("--finish_bundle_before_checkpointing", action="store_true")


def _is_followed(file: File, path: str, own: OwnFiles) -> bool:
    is_named = path in (file.name, file.path)
    return is_named or (file.size is not None and not own(file))


def _pubsub(address: str) -> beam.PTransform:
    from apache_beam.io.gcp.pubsub import ReadFromPubSub

    return ReadFromPubSub(subscription=subscription_of(address))


def _spooled(pipe: File, monitor: Monitor) -> File:
    """A copy on disk, for a job that must seek in it or read it twice."""
    copy = monitor.cleanup.enter_context(tempfile.NamedTemporaryFile(prefix="heavyhitters-"))  # noqa: SIM115
    source = sys.stdin.buffer if pipe.path == STANDARD_INPUT else storage.open_file(pipe.path)
    shutil.copyfileobj(source, copy)
    copy.flush()
    return File(copy.name, copy.tell(), pipe.name)
