"""Recall where each summary may use as much memory at its peak as ours does."""

import numpy as np

from .data import UNIVERSE, numbers_of, recall, vocabulary, zipf
from .library import ours
from .measure import by_peer, heading, peak_growth, row
from .sizes import COUNTERS, ROWS, N


def main():
    heading("Recall and peak memory, flat keys", "Summary", "Counters", "Peak MB", "Recall")
    ids = zipf(ROWS, 0.7, seed=5)
    keys, counts = vocabulary("short").take(ids), np.bincount(ids, minlength=UNIVERSE)

    def cells(counters, megabytes, listed):
        return f"{counters:,}", megabytes, f"{recall(numbers_of(listed, 'short'), counts, N):.0%}"

    def measured(function, counters):
        (_, listed), megabytes = by_peer(function, keys, counters)
        return cells(counters, megabytes, listed)

    ours(keys)  # Loads its code.
    allowed, answer = peak_growth(lambda: ours(keys))
    row("Ours", *cells(COUNTERS, allowed, [it.key for it in answer.items]))
    for tool, function in ("tfx-bsl", "tfx"), ("DataSketches", "frequent_items"):
        row(tool, *(largest := measured(function, counters := COUNTERS)))
        while (larger := measured(function, counters := 2 * counters))[1] <= allowed:
            largest = larger
        row(tool, *largest)
