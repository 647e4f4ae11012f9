"""A saved folder's summaries: one file, a *segment*, for each pane and run that added to it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from heavyhitters.pipelines import storage
from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.pipelines.plan.units import moment, moment_for_name
from heavyhitters.summaries import envelope
from heavyhitters.summaries.envelope import Settings
from heavyhitters.summaries.grouped.table import SummaryTable

_ALL_TIME = "all"
MOMENT = r"\d{8}T\d{6}(?:\.\d+)?Z"
SEGMENT_NAME = re.compile(rf"({_ALL_TIME}|{MOMENT})(?:\.([0-9a-f]+))?\.hh")


class Segment(NamedTuple):
    path: str
    start: int  # Of its pane.
    run: str  # Empty in format version 1.

    @classmethod
    def at(cls, path: str) -> Segment:
        if not (found := SEGMENT_NAME.fullmatch(path.rpartition("/")[2])):
            raise JobError(f"{path} is not named for the window that it holds")
        return cls(path, 0 if found[1] == _ALL_TIME else moment(found[1]), found[2] or "")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Saved(NamedTuple):
    about: Settings
    table: SummaryTable


def name_for(start: int | None, run: str) -> str:
    return f"{_ALL_TIME if start is None else moment_for_name(start)}.{run}.hh"


def segments_in(folder: str) -> list[Segment]:
    names = filter(SEGMENT_NAME.fullmatch, storage.names_in(folder))
    return [Segment.at(f"{folder.rstrip('/')}/{name}") for name in names]


def definition_of(segments: Iterable[Segment]) -> tuple[str, Settings]:
    """That of one which notes the most, and its path."""
    path = max(segments, key=lambda it: bool(it.run)).path
    return path, load(path).about["definition"]


def load(path: str, with_sketches: bool = False) -> Saved:
    try:
        with envelope.unpack(b"S", storage.read_file(path)) as (about, columns):
            return Saved(about, SummaryTable.from_columns(columns, with_sketches))
    except envelope.DamagedError as error:
        raise JobError(f"{path}: {error}") from None


def write(path: str, saved: Saved) -> None:
    storage.write_whole(path, [envelope.pack(b"S", saved.about, saved.table.columns())])
