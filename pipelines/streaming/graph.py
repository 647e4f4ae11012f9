"""The pipeline of a stream, from its steps on."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import FixedWindows, SlidingWindows, TimestampedValue
from apache_beam.utils.timestamp import Duration, Timestamp

from ..batch.shards import group_shards
from ..job import Job
from ..units import HOUR
from ..windows import split_by
from .digest import Partial, Step
from .revise import ReviseWindow
from .sessions import ReviseSessions
from .sinks import WriteReports, account, save

_KEYS = 16  # Workers that windows, or shards of sessions, are spread over.
_KEYED = tuple[int, Any]


def build(steps: Any, job: Job, in_process: bool) -> None:
    _ = steps | "Account" >> beam.Map(account, job, in_process)
    revisions = revise(steps, job, in_process)
    _ = revisions | "Report" >> beam.ParDo(WriteReports(job))
    if job.save:
        if job.changes or job.slice != job.window:
            sliced = replace(job, window=job.slice, every=None, changes=False, early=None)
            revisions = revise(steps, sliced, in_process, "Slices")
        _ = revisions | "Save" >> beam.Map(save, job)


def revise(steps: Any, job: Job, in_process: bool, label: str = "Windows") -> Any:
    """Steps to revisions."""
    if job.session_gap:
        shards = 1 if in_process or not job.by else _KEYS
        keyed = steps | "Shard" >> beam.FlatMap(_by_group, shards).with_output_types(_KEYED)
        return keyed | "Sessions" >> beam.ParDo(ReviseSessions(job))
    partials = steps | f"{label}/Stamp" >> beam.FlatMap(_by_slice, job)
    if job.window:
        size, step = Duration(micros=job.window), Duration(micros=job.step)
        windows = FixedWindows(size) if size == step else SlidingWindows(size, step)
        # Beam drops expired data unseen, so its own limit lies beyond the one that we account for.
        lateness = Duration(micros=job.delay + job.lateness + HOUR)
        partials |= f"{label}/Assign" >> beam.WindowInto(windows, allowed_lateness=lateness)
    keyed = partials | f"{label}/Key" >> beam.Map(_by_window, job.step).with_output_types(_KEYED)
    return keyed | f"{label}/Revise" >> beam.ParDo(ReviseWindow(job))


def _by_group(step: Step, shards: int) -> Iterator[tuple[int, Partial]]:
    clock, table = step.partial
    for shard, part in split_by(table, group_shards(table, shards)):
        yield shard, Partial(clock, part)


def _by_slice(step: Step, job: Job) -> Iterator[Any]:
    clock, table = step.partial
    for start, part in split_by(table, table.slices):
        yield TimestampedValue(Partial(clock, part), Timestamp(micros=start))
        if job.changes:
            yield TimestampedValue(
                Partial(clock, part.negated()), Timestamp(micros=start + job.step)
            )


def _by_window(partial: Partial, step: int, window: Any = beam.DoFn.WindowParam) -> Any:
    return step and window.start.micros // step % _KEYS, partial
