"""What the user sees while a job runs: reports on standard output, all else on standard error."""

import math
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from heavyhitters.pipelines.engine.reports import Report
from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.pipelines.read.accounts import SHOWN, RowCounts
from heavyhitters.pipelines.read.fields.text import Label
from heavyhitters.pipelines.sinks.formats import render
from heavyhitters.pipelines.sinks.formats.page import Page, Style, micros
from heavyhitters.pipelines.sinks.listener import Listener

from .messages import say

if TYPE_CHECKING:
    from rich.live import Live
    from rich.progress import Progress

_QUIET_SECONDS = 1.0  # Shorter jobs get no progress bar.
_NOTICE_SECONDS = 10.0


def _terminal_style() -> Style:
    if not sys.stdout.isatty():
        return Style()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Style(True, colour, shutil.get_terminal_size().columns)


class Console(Listener, AbstractContextManager["Console"]):
    def __init__(self) -> None:
        super().__init__()
        self.style = _terminal_style()
        self.pipe_closed = False
        self._lock = threading.RLock()
        self._bar: Progress | None = None
        self._live: Live | None = None
        self._begun: float | None = None
        self._expected: int | None = None
        self._done = 0
        self._noticed = -math.inf
        self._previews: dict[tuple[int, Label, str], Report] = {}

    def __exit__(self, *error: object) -> None:
        self._clear()

    def _clear(self) -> None:
        with self._lock:
            if display := self._bar or self._live:
                display.stop()
            self._bar = self._live = self._begun = None

    def say(self, message: str, recurs: bool = False) -> None:
        if not recurs or time.monotonic() > self._noticed + _NOTICE_SECONDS:
            self._noticed = time.monotonic()
            say(message)

    def expect(self, size: int | None) -> None:
        self._expected = size
        self._begun = time.monotonic() if sys.stderr.isatty() else None

    def advance(self, size: int) -> None:
        with self._lock:
            self._done += size
            if self._begun is not None and time.monotonic() > self._begun + _QUIET_SECONDS:
                self._bar = self._bar or self._progress_bar()
                self._bar.update(self._bar.task_ids[0], completed=self._done)

    def account(self, counts: RowCounts) -> None:
        for example in counts.examples[: SHOWN - len(self.counts.examples)]:
            say(f"not counted: {example}")
        was_sound = not self.counts.misreading()
        super().account(counts)
        if was_sound and (error := self.counts.misreading()):
            say(f"so far, {error}")
        if counts.rejected or counts.late:
            self.say(f"so far: {self.counts}", recurs=True)

    def show(self, reports: Sequence[Report], page: Page) -> None:
        if self.style.terminal and page.kind == "table":
            self._show_in_place(reports, page)
        else:
            super().show(reports, page)

    def write(self, text: Iterable[str]) -> None:
        self._clear()
        try:
            # With PYTHONUNBUFFERED, standard output's own writer may take only a part.
            with open(sys.stdout.fileno(), "wb", closefd=False) as output:
                output.writelines(map(str.encode, text))
        except BrokenPipeError:
            self.pipe_closed = True
            self.stopping.set()
        except OSError as error:
            raise JobError(f"cannot write the report: {error.strerror}") from None

    def _show_in_place(self, reports: Sequence[Report], page: Page) -> None:
        """Closed windows scroll up. The newest open one is redrawn below them."""
        from rich.live import Live
        from rich.text import Text

        def drawn(some: Sequence[Report]) -> Text:
            text = "".join(render(some, page._replace(continued=True)))
            return Text.from_ansi(text.rstrip("\n"), no_wrap=True)

        if self._live is None:
            self._live = Live(auto_refresh=False, transient=True, vertical_overflow="ellipsis")
            self._live.start()
        for report in reports:
            start = None if page.windowing.session_gap else report.window_start
            place = micros(start) if start else 0, report.group, report.ranking
            self._previews[place] = report
            if report.timing != "early":
                del self._previews[place]
        # Of overlapping windows, the one that closes next is the fullest.
        pick = min if page.windowing.overlaps else max
        chosen = pick((at for at, *_ in self._previews), default=0)
        showing = [it for (at, *_), it in self._previews.items() if at == chosen]
        self._live.update(drawn(showing[:50]), refresh=True)
        if closed := [report for report in reports if report.timing != "early"]:
            self._live.console.print(drawn(closed))

    def _progress_bar(self) -> Progress:
        from rich import console, progress

        columns = progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn()
        bar = progress.Progress(
            "reading",
            *columns,
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task("", total=self._expected)
        bar.start()
        return bar
