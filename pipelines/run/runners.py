"""Where a job runs, and the Beam options that it needs there."""

import argparse
import difflib
import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from heavyhitters.pipelines.plan.command import Plan
from heavyhitters.pipelines.plan.errors import UsageError
from heavyhitters.pipelines.plan.input import PUBSUB, STANDARD_INPUT
from heavyhitters.pipelines.storage import is_local
from heavyhitters.pipelines.transforms.workers import cores

from .wheel import build_wheel

_EXTRAS = {"s3://": "aws", "gs://": "gcp", PUBSUB: "gcp"}
_IN_PROCESS = ("direct", "switchingdirect", "bundlebaseddirect", "fnapi")
_LOOPBACK = re.compile(r"(\w+://)?(localhost|127\.[\d.]+|\[::1\]|\[local\]|\[auto\])(:\d+)?/?$")
# A reader resumes only when its bundle ends, so bundles are kept short.
_FLINK_STREAM = {"checkpointing_interval": 10_000, "max_bundle_time_millis": 200}
# Or Flink starts Python afresh for every stage.
_FLINK_BATCH = {"environment_cache_millis": 10_000}


def beam_flags() -> dict[str, bool]:
    """Each of Beam's flags, and whether it takes a value."""
    parser = argparse.ArgumentParser(conflict_handler="resolve", add_help=False)
    parser.add_value_provider_argument = parser.add_argument  # type: ignore[attr-defined]
    for group in PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    return {name: action.nargs != 0 for action in parser._actions for name in action.option_strings}


def check_beam_flag(flag: str, for_job_server: bool) -> bool:
    """Says whether it takes a value. A job server has flags of its own, which only it can check."""
    known = beam_flags()
    if flag in known or for_job_server:
        return known.get(flag, True)
    close = difflib.get_close_matches(flag, known, 1, 0.85)
    raise UsageError(f"there is no flag {flag}" + (f"; did you mean {close[0]}?" if close else ""))


def names_job_server(arguments: Iterable[str]) -> bool:
    return any(
        it.startswith(("--flink_master", "--job_endpoint")) or "Flink" in it for it in arguments
    )


def _extras(plan: Plan) -> set[str]:
    return {
        extra for path in plan.paths for prefix, extra in _EXTRAS.items() if path.startswith(prefix)
    }


def _is_not_about_in_memory(record: logging.LogRecord) -> bool:
    return "`in_memory`" not in record.getMessage()


class _LocalOptions(PipelineOptions):
    """Beam asks for a view hundreds of times a job, and would make a parser for each."""

    def view_as(self, cls: type) -> PipelineOptions:
        views = self.__dict__.setdefault("_views", {})
        if cls not in views:
            views[cls] = super().view_as(cls)
        return views[cls]


@dataclass(frozen=True)
class Target:
    arguments: tuple[str, ...]
    settings: dict[str, str]
    runner: str

    @classmethod
    def of(cls, arguments: tuple[str, ...]) -> Target:
        """Each argument is a flag with its value attached."""
        pairs = (argument.lstrip("-").partition("=") for argument in arguments)
        settings = {name: value if equals else "true" for name, equals, value in pairs}
        runner = settings.get("runner", "direct").rpartition(".")[2].lower().removesuffix("runner")
        return cls(arguments, settings, runner)

    @property
    def in_process(self) -> bool:
        return self.runner in _IN_PROCESS

    @property
    def shares_files(self) -> bool:
        """Whether the workers run on this machine, outside containers."""
        if self.in_process or self.settings.get("environment_type") == "LOOPBACK":
            return self.runner != "dataflow"
        where = self.settings.get("flink_master") or self.settings.get("job_endpoint") or "[auto]"
        contained = self.settings.get("environment_type") == "DOCKER" or (
            "environment_type" not in self.settings and where != "[auto]"
        )
        return self.runner != "dataflow" and not contained and bool(_LOOPBACK.match(where))

    @property
    def waits(self) -> bool:
        return not self.settings.keys() & {"dry_run", "template_location", "no_wait_until_finish"}

    @property
    def threads(self) -> int:
        return int(self.settings.get("direct_num_workers", 0)) or cores()

    def check(self, plan: Plan) -> None:
        """Refuses what the workers could not reach."""
        if self.in_process:
            if self.settings.get("direct_running_mode") == "multi_processing":
                raise UsageError("multi_processing is not needed: local threads use every core")
            return
        if plan.serving.serve is not None:
            raise UsageError("--serve is for local streams: --save this one, and serve that folder")
        if STANDARD_INPUT in plan.input.paths:
            raise UsageError("a remote runner's workers cannot read this machine's standard input")
        source, output = plan.input, plan.output.output
        for path in plan.paths:
            if not self.shares_files and is_local(path):
                raise UsageError(
                    f"{path} is on this machine, where a remote runner's workers cannot reach it: "
                    "use gs:// or s3://, or file:// for a folder that they all mount"
                )
        if not output and (source.is_stream or not self.shares_files):
            raise UsageError("a remote runner's workers cannot print here: give --output")

    def pipeline(self, plan: Plan, scratch: Callable[[], str]) -> beam.Pipeline:
        source = plan.input
        # Naming the engine keeps DirectRunner from trying to download Prism.
        if self.in_process:
            # Its workers are threads even so, and our kernels release the GIL.
            logging.getLogger(FnApiRunner.__module__).addFilter(_is_not_about_in_memory)
            bundles = 1 if source.is_stream else self.threads
            options = _LocalOptions(
                list(self.arguments), streaming=False, direct_num_workers=bundles
            )
            return beam.Pipeline(FnApiRunner(), options)
        defaults: dict[str, object] = {}
        if self.runner in ("flink", "portable"):
            defaults = dict(_FLINK_STREAM if source.is_stream else _FLINK_BATCH)
        installed = ("setup_file", "sdk_container_image", "environment_type")
        if not any(it in self.settings for it in installed):
            defaults["extra_package"] = build_wheel(scratch(), _extras(plan))
        added = [
            f"--{name}={value}"
            for name, value in defaults.items()
            if name not in self.settings or name == "extra_package"
        ]
        options = PipelineOptions([*self.arguments, *added], streaming=source.is_stream)
        return beam.Pipeline(options=options)
