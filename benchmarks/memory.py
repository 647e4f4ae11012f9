"""Recall where each summary may use as much memory at its peak as ours does."""

import ctypes
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from .data import UNIVERSE, numbers_of, recall, vocabulary, zipf
from .library import COUNTERS, ROWS, N, frequent_items, ours, tfx
from .measure import heading, row

_TOOLS = {"Ours": ours, "tfx-bsl": tfx, "DataSketches": frequent_items}


def _kilobytes(field):
    return int(Path("/proc/self/status").read_text().partition(field)[2].split()[0])


def _measured(tool, counters):
    """The megabytes that counting adds to a process's peak, and the recall."""
    ids, count = zipf(ROWS, 0.7, seed=5), _TOOLS[tool]
    keys = vocabulary("short").take(ids)
    keys = keys.to_pylist() if count is frequent_items else keys
    count(keys[:200_000])  # Loads its code.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before = _kilobytes("VmRSS:")
    answer = count(keys, counters)
    megabytes = (_kilobytes("VmHWM:") - before) / 1024
    listed = [it.key for it in answer.items] if count is ours else answer
    return megabytes, recall(numbers_of(listed, "short"), np.bincount(ids, minlength=UNIVERSE), N)


def main():
    heading("Recall and peak memory, flat keys", "Summary", "Counters", "Peak MB", "Recall")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as fresh:

        def measured(tool, counters):
            megabytes, found = fresh.submit(_measured, tool, counters).result()
            return tool, f"{counters:,}", megabytes, f"{found:.0%}"

        row(*(own := measured("Ours", COUNTERS)))
        for tool in "tfx-bsl", "DataSketches":
            row(*(largest := measured(tool, counters := COUNTERS)))
            while (larger := measured(tool, counters := 2 * counters))[2] <= own[2]:
                largest = larger
            row(*largest)
