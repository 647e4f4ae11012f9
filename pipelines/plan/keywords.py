"""The flags as keywords, for editors and type checkers. A test holds them against the flags."""

import inspect
import os
from collections.abc import Callable, Sequence
from typing import TypedDict

type Text = str | None
type Path = str | os.PathLike[str] | None
type Fields = str | Sequence[str] | None
type Key = str | Sequence[str | tuple[str, ...]] | None


class _Windows(TypedDict, total=False):
    key: Key
    window: Text
    every: Text


class _Lists(TypedDict, total=False):
    n: int | None
    threshold: float | Text
    min_count: float | None
    changes: bool
    against: Text


class _Zone(TypedDict, total=False):
    timezone: Text


class _Values(_Zone, total=False):
    decimal: Text
    time_format: Text
    rejects: Path
    max_rejected: float | Text


class _Job(TypedDict, total=False):
    """Any other of Beam's options is taken too."""

    output: Path
    report: Text
    runner: Text
    direct_num_workers: int | None


class ReadKeywords(_Values, total=False):
    format: Text
    pattern: Text
    log_format: Text
    encoding: Text
    delimiter: Text
    columns: Fields
    no_quotes: bool
    follow: bool
    from_end: bool
    state: Path
    idle_timeout: Text
    kafka_config: Path
    kafka_start: Text


class CountingKeywords(_Windows, _Lists, _Values, total=False):
    weight: Text
    by: Fields
    where: Fields
    time: Text
    prefixes: Text
    capacity: int | None
    exact: bool
    session_gap: Text
    max_delay: Text
    allowed_lateness: Text
    early: Text
    save: Path
    replace: bool
    keep: Text
    sketch_width: int | None
    sketch_depth: int | None


class TopKeywords(ReadKeywords, CountingKeywords, _Job):
    pass


class CountKeywords(_Windows, _Zone, _Job, total=False):
    from_: Text
    to: Text


class RollupKeywords(CountKeywords, _Lists):
    pass


def with_keywords[Function: Callable[..., object]](kind: type) -> Callable[[Function], Function]:
    """Spells them out in the signature, for `help` and for a notebook's completion."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *before, rest = signature.parameters.values()
        named = (
            inspect.Parameter(it, rest.KEYWORD_ONLY, default=None) for it in kind.__annotations__
        )
        function.__dict__["__signature__"] = signature.replace(parameters=[*before, *named, rest])
        return function

    return decorate
