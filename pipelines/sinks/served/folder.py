"""Follows a saved folder as jobs write to it. It writes nothing itself."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from heavyhitters.pipelines import storage
from heavyhitters.pipelines.engine.revisions import EARLY, ON_TIME
from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.pipelines.plan.units import END
from heavyhitters.pipelines.read.sources.listing import matching
from heavyhitters.pipelines.sinks.saved import open_panes, segments, staging
from heavyhitters.pipelines.sinks.saved.definition import check_belongs
from heavyhitters.pipelines.sinks.saved.segments import SEGMENT_NAME, Segment
from heavyhitters.summaries.envelope import Settings
from heavyhitters.summaries.grouped.table import SummaryTable

from .history import History, Update, Window, merged

_PANES_AT_ONCE, _BYTES_AT_ONCE = 512, 32 << 20
_CLOCK_SECONDS = 2.0  # How coarse a file system's times may be.


class _Pane(NamedTuple):
    is_open: bool
    versions: dict[Segment, object]


class FollowedFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self.definition: Settings = {}
        self._listed: dict[int, _Pane] = {}
        self._loaded: dict[int, _Pane | None] = {}
        self._segments: dict[str, Segment] = {}
        self._listed_at = 0.0

    def look(self) -> None:
        """Every save makes a file in the folder itself, which changes that one's time."""
        now, is_local = time.time(), storage.is_local(self.path)
        if not is_local or os.stat(self.path).st_mtime > self._listed_at - _CLOCK_SECONDS:
            self._listed, self._listed_at = self._list(), now
        if self._listed and not self.definition:
            _, self.definition = segments.definition_of(self._listed[max(self._listed)].versions)

    def changes(self, history: History) -> tuple[dict[int, Update | None], int]:
        """Some of the panes that differ from when they were last given, and how many more do."""
        listed, loaded = self._listed, self._loaded
        starts = (it for it in {*listed, *loaded} if it >= history.horizon)
        changed = sorted((it for it in starts if listed.get(it) != loaded.get(it)), reverse=True)
        updates = dict(self._updates(history, changed))
        now = loaded | {start: listed.get(start) for start in updates}
        self._loaded = {start: pane for start, pane in now.items() if pane}
        return updates, len(changed) - len(updates)

    def in_full(self, history: History, starts: range) -> list[SummaryTable] | None:
        wanted = [it for it in history.windows if it in starts]
        if len(wanted) > _PANES_AT_ONCE:
            return None
        try:
            found = [it.table for _, it in self._updates(history, wanted) if it]
        except JobError:  # It has just been replaced or removed.
            return None
        return found if len(found) == len(wanted) else None

    def _updates(
        self, history: History, starts: Sequence[int]
    ) -> Iterator[tuple[int, Update | None]]:
        page, listed, size = history.page, self._listed, 0
        for start in starts[:_PANES_AT_ONCE]:
            if size > _BYTES_AT_ONCE:
                return
            if pane := listed.get(start):
                table = merged(list(map(self._load, pane.versions)), page.query.counters)
                window = Window(page.windowing.end_of(start), EARLY if pane.is_open else ON_TIME)
                size += table.nbytes
                yield start, Update(window, table)
            else:
                yield start, None

    def _load(self, segment: Segment) -> SummaryTable:
        about, table = segments.load(segment.path)
        check_belongs(segment.path, about["definition"], self.definition)
        return table

    def _list(self) -> dict[int, _Pane]:
        files, open_from = self._files()
        known, panes = self._segments, defaultdict[int, dict[Segment, object]](dict)
        self._segments = {path: known.get(path) or Segment.at(path) for path in files}
        for path, segment in self._segments.items():
            panes[segment.start][segment] = files[path]
        return {
            start: _Pane(any(start >= open_from.get(it.run, END) for it in versions), versions)
            for start, versions in panes.items()
        }

    def _files(self) -> tuple[dict[str, object], dict[str, int]]:
        """Each segment's version, and each stream's first open pane."""
        with staging.unchanging(self.path):
            open_from = open_panes.read(self.path)
            if not storage.is_local(self.path):
                objects = matching(f"{self.path}/*.hh")
                return {it.path: (it.size, it.modified) for it in objects}, open_from
            entries = list(os.scandir(self.path))
        named = (it for it in entries if SEGMENT_NAME.fullmatch(it.name))
        return {it.path: (it.inode(), it.stat().st_mtime_ns) for it in named}, open_from
