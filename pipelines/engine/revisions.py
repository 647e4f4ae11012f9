"""When each window is reported, and as which revision: the same for every kind of window."""

from typing import NamedTuple

import numpy as np

from heavyhitters.summaries.columns.jit import Array
from heavyhitters.summaries.grouped.table import SummaryTable

TIMINGS = "early", "on_time", "late", "partial"
EARLY, ON_TIME, LATE, PARTIAL = range(4)

# What is remembered of a window. Windows are kept as an array of these.
WINDOW = np.dtype(
    [
        ("start", np.int64),
        ("end", np.int64),
        ("revision", np.int64),  # That of its next report.
        ("unreported", bool),  # Whether it has rows that no report has had,
        ("unpreviewed", bool),  # and rows that no preview has.
        ("punctual", bool),  # Whether a row came before it closed.
        ("closed", bool),  # Whether it has been reported, previews aside.
    ]
)


class Revision(NamedTuple):
    """Whole windows that are due. The arrays have a value for each group of the table."""

    table: SummaryTable
    ends: Array
    timings: Array
    numbers: Array


def touched(starts: Array, ends: Array, punctual: Array) -> Array:
    """Windows that rows have just come for."""
    windows = np.zeros(len(starts), WINDOW)
    windows["start"], windows["end"], windows["punctual"] = starts, ends, punctual
    windows["unreported"] = windows["unpreviewed"] = True
    return windows


def joined(windows: Array, places: Array) -> Array:
    """Makes one window of those that have the same place. It revises each of them."""
    if not len(windows):
        return windows
    order = np.argsort(places, kind="stable")
    firsts = np.flatnonzero(np.diff(places[order], prepend=-1))
    result = np.empty(len(firsts), WINDOW)
    for name in WINDOW.names or ():
        join = np.minimum if name == "start" else np.maximum
        result[name] = join.reduceat(windows[name][order], firsts)
    return result


def report(windows: Array, due: Array) -> tuple[Array, Array]:
    """The timing and number of these closed windows' reports, which it takes as made."""
    on_time = windows["punctual"][due] & ~windows["closed"][due]
    windows["closed"][due], windows["unreported"][due] = True, False
    return np.where(on_time, ON_TIME, LATE), _next_numbers(windows, due)


def preview(windows: Array, due: Array) -> tuple[Array, Array]:
    """The same for windows that are still open."""
    return np.full(len(due), EARLY), _next_numbers(windows, due)


def glimpse(windows: Array, due: Array) -> tuple[Array, Array]:
    return np.full(len(due), EARLY), windows["revision"][due]


def cut_off(windows: Array, due: Array) -> tuple[Array, Array]:
    """And for those that are open at a stop. They stay open, for the next run."""
    return np.full(len(due), PARTIAL), _next_numbers(windows, due)


def _next_numbers(windows: Array, due: Array) -> Array:
    numbers: Array = windows["revision"][due]
    windows["revision"][due], windows["unpreviewed"][due] = numbers + 1, False
    return numbers
