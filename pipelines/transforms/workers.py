"""How many workers a pipeline has, and so how finely its work is divided."""

import math
import os
from dataclasses import dataclass

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions
from apache_beam.runners.direct.direct_runner import BundleBasedDirectRunner, DirectRunner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

_LOCAL_TASK_BYTES = math.inf
_REMOTE_TASKS = 16
_REMOTE_TASK_BYTES = 256 << 20
_REMOTE_SHARDS = 32


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    in_process: bool
    bundles: int  # That are worked on at once.
    threads: int  # That read for each bundle. Our kernels release the GIL.
    task_bytes: float  # The most that one thread should be given.

    @classmethod
    def of(cls, pipeline: beam.Pipeline, threads: int | None = None) -> Workers:
        """In process, there are `threads` in all: by default, one for each core."""
        if not isinstance(pipeline.runner, FnApiRunner | BundleBasedDirectRunner | DirectRunner):
            return cls(False, _REMOTE_TASKS, 1, _REMOTE_TASK_BYTES)
        bundles = pipeline.options.view_as(DirectOptions).direct_num_workers or cores()
        return cls(True, bundles, max((threads or cores()) // bundles, 1), _LOCAL_TASK_BYTES)

    @property
    def group_shards(self) -> int:
        return 4 * self.bundles if self.in_process else _REMOTE_SHARDS
