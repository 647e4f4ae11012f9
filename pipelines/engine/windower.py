"""Turns panes into the windows that are due.

A batch job or a rollup adds everything and advances to `END`. A stream adds and advances as it
goes, and keeps a snapshot wherever its state is kept.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from heavyhitters.pipelines.plan.units import END, NEVER
from heavyhitters.pipelines.plan.windowing import Windowing
from heavyhitters.summaries.columns.jit import ABSENT, Array
from heavyhitters.summaries.grouped.table import SummaryTable

from . import revisions
from .aligned import AlignedPanes
from .merging import TableCombiner
from .revisions import WINDOW, Revision
from .sessions import SessionPanes

ALL_TIME = range(NEVER, END)


class Panes(Protocol):
    """Holds summaries, and knows which of them make each window."""

    def add(self, table: SummaryTable, windows: Array, watermark: int, own: range) -> Array:
        """Gives the windows, with those that the table touches."""

    def summaries(self, windows: Array, due: Array) -> Iterator[tuple[SummaryTable, Array]]:
        """Tables of whole windows, and which of `due` each of their groups is in."""

    def forget(self, windows: Array, kept: Array) -> None: ...

    def tables(self) -> list[SummaryTable]: ...

    def restore(self, tables: Iterable[SummaryTable]) -> None: ...


class Snapshot(NamedTuple):
    watermark: int
    latest: int
    windows: Array
    unsaved: Array
    tables: list[SummaryTable]
    tables_to_save: list[SummaryTable] | None  # Where they differ.
    skipped_until: int


class Windower:
    """Answers for the windows that start within `own`.

    With `saves`, it keeps track of `closed_panes`. `at_once` says that all rows come
    before the first `advance`.
    """

    def __init__(
        self,
        windowing: Windowing,
        combiner: TableCombiner,
        *,
        own: range = ALL_TIME,
        saves: bool = False,
        at_once: bool = False,
    ) -> None:
        self.windowing, self.own, self.saves = windowing, own, saves
        self.watermark = NEVER
        self.latest = NEVER  # Nothing is known of a change that starts after this pane.
        self.skipped_until = NEVER  # A window that starts by this time lacks its first rows.
        self._windows = np.zeros(0, WINDOW)
        self._unsaved = ABSENT
        self._aligned = AlignedPanes(windowing, combiner, block=END if at_once else 1)
        self._to_save = self._aligned  # Until some rows turn out to be saved already.
        self._panes: Panes = self._aligned
        if windowing.session_gap:
            self._panes = SessionPanes(windowing, combiner)

    def add(self, table: SummaryTable, judged_at: int = NEVER, saved: bool = False) -> None:
        """`judged_at` is the watermark by which the reader told these rows from late ones.

        Rows that are `saved` already are reported, but are in none of the `closed_panes`.
        """
        if not len(table):
            return
        watermark, panes = max(self.watermark, judged_at), table.groups.panes
        if saved and self._to_save is self._aligned:
            self._save_apart(self._aligned.tables())
        elif not saved and self._to_save is not self._aligned:
            self._to_save.restore([table])
        self._windows = self._panes.add(table, self._windows, watermark, self.own)
        self.latest = max(self.latest, int(panes.max()))
        if self.saves and not saved:
            self._unsaved = np.union1d(self._unsaved, panes)

    def closed_panes(self, watermark: int) -> Iterator[SummaryTable]:
        """Each closed pane that is new or changed, whole. Ask before `advance` forgets it."""
        closed = self.windowing.closes(self.windowing.end_of_pane(self._unsaved)) <= watermark
        starts, self._unsaved = self._unsaved[closed], self._unsaved[~closed]
        return self._to_save.panes(starts)

    def advance(self, watermark: int) -> Iterator[Revision]:
        """The windows that have closed and are new or changed. It must be taken to its end."""
        self.watermark = watermark = max(self.watermark, watermark)
        windowing, windows = self.windowing, self._windows
        closed = windowing.closes(windows["end"]) <= watermark
        yield from self._revisions(closed & windows["unreported"], revisions.report)
        kept = windows["unreported"] | (windowing.forgotten(windows["end"]) > watermark)
        if not kept.all():
            self._panes.forget(windows, kept)
            self._to_save.forget(windows, kept)
            self._windows = windows[kept]

    def preview(self) -> Iterator[Revision]:
        """The open windows that have changed since their last preview."""
        still_open = self.windowing.closes(self._windows["end"]) > self.watermark
        return self._revisions(still_open & self._windows["unpreviewed"], revisions.preview)

    def glimpse(self) -> Iterator[Revision]:
        """The open windows as they stand, which is no revision of them."""
        windows = self._windows
        is_open = (self.windowing.closes(windows["end"]) > self.watermark) & self._is_known()
        if self.windowing.overlaps:  # The one that closes next is the fullest.
            is_open &= windows["end"] == windows["end"][is_open].min(initial=END)
        return self._revisions(is_open, revisions.glimpse)

    def flush(self, has_ended: bool) -> Iterator[Revision]:
        """The open windows at a stop or, as if they had closed, at the end of the input."""
        revise = revisions.report if has_ended else revisions.cut_off
        return self._revisions(self._windows["unreported"], revise)

    def has_previews(self) -> bool:
        return bool((self._windows["unpreviewed"] & self._is_known()).any())

    def deadline(self) -> int | None:
        """The next watermark at which `advance` has something to do."""
        windowing, windows = self.windowing, self._windows[self._is_known()]
        ends, waiting = windows["end"], windows["unreported"]
        due = np.where(waiting, windowing.closes(ends), windowing.forgotten(ends))
        times = np.concatenate([due, windowing.closes(windowing.end_of_pane(self._unsaved))])
        return int(times.min()) if len(times) else None

    def is_empty(self) -> bool:
        return not len(self._windows)

    def snapshot(self) -> Snapshot:
        windows, tables = self._windows.copy(), self._panes.tables()
        to_save = None if self._to_save is self._aligned else self._to_save.tables()
        return Snapshot(
            self.watermark, self.latest, windows, self._unsaved, tables, to_save, self.skipped_until
        )

    def restore(self, snapshot: Snapshot) -> None:
        self.watermark, self.latest = snapshot.watermark, snapshot.latest
        self._windows, self._unsaved = snapshot.windows.copy(), snapshot.unsaved
        self.skipped_until = snapshot.skipped_until
        self._panes.restore(snapshot.tables)
        if snapshot.tables_to_save is not None:
            self._save_apart(snapshot.tables_to_save)

    def _save_apart(self, tables: list[SummaryTable]) -> None:
        self._to_save = AlignedPanes(self.windowing, self._aligned.combiner, self._aligned.block)
        self._to_save.restore(tables)

    def _is_known(self) -> Array:
        known: Array = self._windows["start"] <= (self.latest if self.windowing.changes else END)
        return known

    def _revisions(
        self, chosen: Array, revise: Callable[[Array, Array], tuple[Array, Array]]
    ) -> Iterator[Revision]:
        windows, due = self._windows, np.flatnonzero(chosen & self._is_known())
        if len(due):
            timings, numbers = revise(windows, due)
            starts = self.windowing.previous(windows["start"][due])
            lacks_rows = starts - (self.windowing.session_gap or 0) <= self.skipped_until
            timings[lacks_rows & (timings != revisions.EARLY)] = revisions.PARTIAL
            for table, places in self._panes.summaries(windows, due):
                yield Revision(table, windows["end"][due[places]], timings[places], numbers[places])
