"""The command's three verbs, for Python programs."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Unpack

from heavyhitters.pipelines.plan import flags
from heavyhitters.pipelines.plan.command import Plan, is_ours
from heavyhitters.pipelines.plan.errors import refuse
from heavyhitters.pipelines.plan.keywords import (
    CountKeywords,
    RollupKeywords,
    TopKeywords,
    with_keywords,
)
from heavyhitters.pipelines.sinks.listener import Listener

from .frames import Frame, Result, is_frame, write_frame
from .launch import launch
from .runners import check_beam_flag, names_job_server

type Path = str | os.PathLike[str]


@with_keywords(TopKeywords)
def top(*inputs: Path | Frame, **options: Unpack[TopKeywords]) -> Result:
    """Runs `heavyhitters top` on input that ends: paths, pandas or Polars frames, or Arrow tables.

    Options are the command's flags and Beam's, such as `key="path", window="1h", exact=True`.
    Returns the objects of the JSON Lines report, or nothing if `output` names where to write.
    Raises `JobError` where the command would fail.
    """
    with ExitStack() as scratch:
        paths, frames = list(inputs), {}
        for at in (at for at, it in enumerate(inputs) if is_frame(it)):
            folder = scratch.enter_context(TemporaryDirectory(prefix="heavyhitters-"))
            paths[at] = path = os.path.join(folder, "frame.parquet")
            frames[path] = inputs[at]
        refuse(frames and options.get("save"), "save needs files, by which it knows what it has")
        return _run("top", paths, options, frames=frames)


@with_keywords(RollupKeywords)
def rollup(*saved: Path, **options: Unpack[RollupKeywords]) -> Result:
    """Runs `heavyhitters rollup`, as `top` does. `--from` is `from_`."""
    return _run("rollup", saved, options)


@with_keywords(CountKeywords)
def count(
    saved: Path, *keys: str | Sequence[str | None] | None, **options: Unpack[CountKeywords]
) -> Result:
    """Runs `heavyhitters count`, as `top` does. A key of several fields is a tuple."""
    fields = [(key,) if key is None or isinstance(key, str) else key for key in keys]
    return _run("count", [saved], options, [tuple(it or "" for it in key) for key in fields])


class _Collector(Listener):
    def __init__(self) -> None:
        super().__init__()
        self.reports = Result()

    def write(self, text: Iterable[str]) -> None:
        self.reports = Result(json.loads(it) for piece in text for it in piece.split("\n") if it)


def _run(
    command: str,
    paths: Sequence[Path],
    options: flags.Keywords,
    asked: Sequence[tuple[str, ...]] = (),
    frames: Mapping[str, Frame] | None = None,
) -> Result:
    given = flags.given(options)
    given.pop("verbose", None)  # A program sets up its own logging, and has the traceback.
    ours = {name: value for name, value in given.items() if is_ours(command, name)}
    beams = [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in given.items()
        if name not in ours
    ]
    for argument in beams:
        check_beam_flag(argument.partition("=")[0], names_job_server(beams))
    if "output" not in ours:
        refuse(ours.get("report", "jsonl") != "jsonl", "report needs output, a file to write")
        ours["report"] = "jsonl"
    for path in paths:
        refuse(
            not isinstance(path, str | os.PathLike), f"a {type(path).__name__} is no path or frame"
        )
    plan = Plan.of(command, [os.fspath(path) for path in paths], ours, asked)
    refuse(plan.input.is_stream, "a stream never returns: use the command, or Read in a pipeline")
    for path, frame in (frames or {}).items():
        write_frame(frame, path, plan)
    launch(plan, beams, collector := _Collector())
    return collector.reports
