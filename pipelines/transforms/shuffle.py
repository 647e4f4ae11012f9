"""Merges summaries by key. Within one process they pass as they are, and not as bytes."""

import os
import pickle
import uuid
from copy import copy

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.utils.shared import Shared


def merge_per_key(combiner: object, pipeline: beam.Pipeline) -> beam.PTransform:
    repeats = pipeline.options.view_as(DirectOptions).direct_runner_bundle_repeat
    if isinstance(pipeline.runner, FnApiRunner) and not repeats:  # It reads each value once.
        combiner, coder = copy(combiner), _ByReference(os.getpid(), Shared())
        combiner.get_accumulator_coder = lambda: coder  # type: ignore[attr-defined]
    return beam.CombinePerKey(combiner)


class _Shelf(dict[bytes, object]):
    """Unlike a plain dict, it can be `Shared`."""


class _ByReference(beam.coders.Coder):
    """Leaves each value on a shelf that lasts as long as the pipeline, until it is decoded."""

    def __init__(self, launcher: int, shared: Shared) -> None:
        self._launcher, self._shared, self._shelf = launcher, shared, shared.acquire(_Shelf)

    def __reduce__(self) -> tuple[object, ...]:
        return _ByReference, (self._launcher, self._shared)

    def encode(self, value: object) -> bytes:
        if os.getpid() != self._launcher:
            return pickle.dumps(value)
        self._shelf[ticket := uuid.uuid4().bytes] = value
        return ticket

    def decode(self, encoded: bytes) -> object:
        return self._shelf.pop(encoded) if os.getpid() == self._launcher else pickle.loads(encoded)

    def estimate_size(self, value: object) -> int:
        return 16
