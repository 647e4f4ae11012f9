"""Which pane a time falls in, which panes make a window, and when a window is due.

Rows are counted once, in *panes* of time that no window cuts. All window arithmetic is here.
Times and durations are microseconds, as a number or an array of them.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from . import flags, limits
from .calendars import Calendar, Times
from .errors import refuse
from .units import (
    END,
    HOUR,
    MINUTE,
    NEVER,
    SECOND,
    Days,
    LocalMoment,
    Months,
    Weeks,
    duration,
    moment,
)
from .zones import offset_of_local

FOREVER = END // 2  # The length of the one window of a job that has none.
_timing = partial(flags.flag, section="time", shown="D")
_streaming = partial(flags.flag, section="streams", shown="D")
UTC_NAMES = ("UTC", "Etc/UTC", "+00:00")
_SAVED = ("rollup", "count")


@dataclass(frozen=True)
class Windowing:
    window: int | None = _timing(
        "report per window, such as 1m or 1h; 1d, 1w and 1mo follow the calendar in --timezone",
        flags.calendar_length,
        commands=flags.REPORTING,
    )
    every: int | None = _timing(
        "start a window this often", flags.calendar_length, commands=flags.REPORTING
    )
    session_gap: int | None = _timing("report per session, ended by such a pause", flags.length)
    changes: bool = _timing(
        "rank keys by their change since the previous window", None, commands=("top", "rollup")
    )
    against: int | None = _timing(
        "compare with the window this much earlier instead",
        flags.calendar_length,
        commands=("top", "rollup"),
    )
    from_: int | None = _timing("the first moment to include", moment, shown="T", commands=_SAVED)
    to: int | None = _timing("the first moment to leave out", moment, shown="T", commands=_SAVED)

    max_delay: int | None = _streaming(
        "how far out of order rows may be before a window is reported (default: 1s)", duration
    )
    allowed_lateness: int | None = _streaming(
        "how long late rows still revise a report (default: ten windows, from 1m to 1h)", duration
    )
    early: int | None = _streaming("preview open windows this often", flags.length)
    zone: str | None = None

    def __post_init__(self) -> None:
        window = self.window or 0
        refuse(self.every and not window, "--every needs --window")
        refuse(self.changes and not window, "--changes needs --window")
        refuse(self.against and not self.changes, "--against needs --changes")
        refuse(
            len({isinstance(it, Months) for it in (window, self.every, self.against) if it}) > 1,
            "months differ in length, so --window, --every and --against take all months or none",
        )
        refuse(
            window and (self.against or 0) % self.period,
            "--against must be a whole number of windows, or of --every",
        )
        refuse(window and self.session_gap, "give --window or --session_gap, not both")
        refuse(
            self.period > window,
            "--every may not exceed --window, or rows would fall between windows",
        )
        refuse(
            window > limits.WINDOWS_PER_ROW * self.period,
            f"--window and --every put each row in over {limits.WINDOWS_PER_ROW:,} windows",
        )
        refuse(
            self.from_ is not None and self.to is not None and self.from_ >= self.to,
            "--from must be before --to",
        )

    def in_zone(self, zone: str | None) -> Windowing:
        from_, to = (
            it - offset_of_local(zone, it) if zone and isinstance(it, LocalMoment) else it
            for it in (self.from_, self.to)
        )
        return replace(self, zone=None if zone in UTC_NAMES else zone, from_=from_, to=to)

    def for_stream(self, by_arrival: bool) -> Windowing:
        """With a stream's defaults. A running total never closes, so previews are its reports."""
        delay = 0 if by_arrival else SECOND
        return replace(
            self,
            max_delay=delay if self.max_delay is None else self.max_delay,
            early=self.early if self.is_timed else self.early or SECOND,
        )

    @property
    def is_timed(self) -> bool:
        return self.reach > 0

    @property
    def overlaps(self) -> bool:
        return 0 < self.period < self.reach

    @property
    def period(self) -> int:
        """The time from one window's start to the next, or 0."""
        return self.every or self.window or 0

    @property
    def reach(self) -> int:
        """How long after a row its last window can end, or 0 without windows."""
        return self.window or self.session_gap or 0

    @property
    def pane(self) -> int:
        """The length of a pane, or 0 for all of time."""
        return math.gcd(self.reach, self.period)

    @property
    def delay(self) -> int:
        return self.max_delay or 0

    @property
    def lateness(self) -> int:
        if self.allowed_lateness is not None:
            return self.allowed_lateness
        return min(max(10 * (self.period or self.reach), MINUTE), HOUR)

    @cached_property
    def calendar(self) -> Calendar | None:
        """None where every window is of one length, and aligned to the epoch."""
        if isinstance(self.window, Months):
            return Calendar("month", self.zone or "UTC")
        if not isinstance(self.window, Days) or not isinstance(self.period, Days):
            return None
        if isinstance(self.period, Weeks):
            return Calendar("week", self.zone or "UTC")
        return Calendar("day", self.zone) if self.zone else None

    def even(self, times: Times) -> Times:
        """On the axis that `period`, `reach` and `pane` measure."""
        return self.calendar.even(times) if self.calendar else times

    def real(self, marks: Times) -> Times:
        return self.calendar.real(marks) if self.calendar else marks

    def pane_of(self, times: Times) -> Times:
        """Panes, like windows, are known by their start."""
        return self.real(self.even(times) // self.pane * self.pane) if self.pane else times * 0

    def end_of_pane(self, panes: Times) -> Times:
        return self._moved(panes, self.pane or FOREVER)

    def first_window(self, times: Times) -> Times:
        """The earliest window that holds each time. For sessions, that of a row on its own."""
        return self._window_at(times, self.period - self.reach)

    def last_window(self, times: Times) -> Times:
        return self._window_at(times, 0)

    def end_of(self, starts: Times) -> Times:
        """A session ends as would a window that starts at its last row."""
        return self._moved(starts, self.reach or FOREVER)

    def previous(self, starts: Times) -> Times:
        """The window that each is compared with, or itself without `changes`."""
        return self._moved(starts, -(self.against or self.period)) if self.changes else starts

    def following(self, starts: Times) -> Times:
        """Undoes `previous`."""
        return self._moved(starts, self.against or self.period) if self.changes else starts

    def windows_between(self, first: int, last: int) -> range:
        """On the even axis: the starts of the windows that hold any of these times."""
        first, last = self.first_window(first), self.last_window(last)
        return range(self.even(first), self.even(last) + 1, self.period or 1)

    def windows_of(self, panes: Iterable[int]) -> list[int]:
        """The windows whose reports depend on these panes, which are in ascending order."""
        marks: list[int] = []
        for pane in panes:
            own = self.windows_between(pane, pane)
            marks += own[max((marks[-1] - own.start) // own.step + 1, 0) :] if marks else own
        starts = list(map(self.real, marks)) if self.calendar else marks
        return sorted({*starts, *map(self.following, starts)}) if self.changes else starts

    def in_range(self, starts: range) -> range:
        """Those of these windows that lie within `--from` and `--to`."""
        if not self.window:
            return starts
        least = NEVER if self.from_ is None else self.from_
        stop = END if self.to is None else self.first_window(self.to)
        return range(max(starts.start, least), min(starts.stop, stop))

    def _moved(self, starts: Times, by: int) -> Times:
        return self.real(self.even(starts) + by)

    def _window_at(self, times: Times, shift: int) -> Times:
        period = self.period
        return self.real((self.even(times) + shift) // period * period) if period else times

    def closes(self, ends: Times) -> Times:
        """The watermark at which a window is reported."""
        return ends + self.delay

    def first_open_pane(self, watermark: int) -> int:
        return NEVER if watermark == NEVER else self.pane_of(watermark - self.delay)

    def expires(self, ends: Times) -> Times:
        """The watermark from which rows are too late for it."""
        return self.closes(ends) + self.lateness

    def forgotten(self, ends: Times) -> Times:
        """The watermark up to which it is held. A row that is in time may yet touch a session."""
        return self.expires(ends) + (self.session_gap or 0)
