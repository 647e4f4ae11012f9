"""The summaries on one core."""

from dataclasses import asdict
from functools import partial

import numpy as np
import pyarrow as pa

from heavyhitters.summaries import CountMinSketch, MisraGries

from .data import UNIVERSE, check_bounds, numbers_of, recall, vocabulary, zipf
from .measure import RATIOS, by_peer, heading, in_turn, row
from .sizes import COUNTERS, DEPTH, ROWS, WIDTH, N

_KEYS = {"Zipf": (1.1, "short"), "Flat": (0.7, "short"), "Long": (1.1, "long")}


def ours(keys, counters=COUNTERS):
    summary = MisraGries(counters)
    summary.update(keys)
    return summary.top(N)


def ours_one_by_one(keys):
    summary = MisraGries(COUNTERS)
    for key in keys:
        summary.add(key)
    return summary.top(N)


def our_sketch(keys):
    sketch = CountMinSketch(WIDTH, DEPTH)
    sketch.update(keys)
    return {key: sketch.estimate(key) for key in keys[:N].to_pylist()}


def _cases(array, keys):
    """Each with its goal, our call and the peers' functions."""
    items = {"DataSketches": "frequent_items"}
    sketches = {"DataSketches": "count_min", "bounter": "bounter_sketch"}
    yield "`MisraGries.update`, Arrow", 7, partial(ours, array), {"tfx-bsl": "tfx"}
    yield "`CountMinSketch.update`, Arrow", 8, partial(our_sketch, array), sketches
    yield "`update`, list", 2, partial(ours, keys), items | {"bounter": "bounter_table"}
    yield "`add`", 1, partial(ours_one_by_one, keys), items


def _check(answer, counts, kind):
    """Ours must be right about its bounds, and every tool must find the heaviest key."""
    if isinstance(answer, dict):
        assert (list(answer.values()) >= counts[numbers_of(list(answer), kind)]).all()
        return
    top = None if isinstance(answer, list) else asdict(answer)
    listed = numbers_of([it["key"] for it in top["items"]] if top else answer, kind)
    assert listed[0] == counts.argmax()
    if top:
        check_bounds(top["items"], listed, counts, top["unlisted_at_most"])
        assert recall(listed, counts, N) == 1


def _timed_peer(function, keys):
    return by_peer(function, keys)[0]


def main():
    pa.set_cpu_count(1)
    cells = {}
    for skew, kind in _KEYS.values():
        ids = zipf(ROWS, skew, seed=5)
        array = vocabulary(kind).take(ids)
        for name, goal, own, peers in _cases(array, array.to_pylist()):
            calls = {tool: partial(_timed_peer, it, array) for tool, it in peers.items()}
            timed = in_turn({"": own, **calls})
            for _, answer in timed.values():
                _check(answer, np.bincount(ids, minlength=UNIVERSE), kind)
            mine = timed.pop("").seconds
            theirs, peer = min((seconds, tool) for tool, (seconds, _) in timed.items())
            RATIOS.setdefault(name, (theirs / mine, goal))
            cell = f"{mine / ROWS * 1e9:.1f}, {theirs / mine:.1f}x {peer}"
            cells.setdefault(name, []).append(cell)
    heading("Nanoseconds a key, and the ratio to the fastest peer", "Call", *_KEYS)
    for name, found in cells.items():
        row(name, *found)
