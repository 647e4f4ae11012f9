"""The summaries on one core."""

import importlib.util
import sys
from dataclasses import asdict
from pathlib import Path

import bounter
import datasketches
import numpy as np
import pyarrow as pa

from heavyhitters.summaries import CountMinSketch, MisraGries

from .data import UNIVERSE, check_bounds, numbers_of, recall, vocabulary, zipf
from .measure import RATIOS, heading, in_turn, row

ROWS, COUNTERS, N = 3_000_000, 1536, 100  # DataSketches' table of 2^11 has 1,536 counters.
WIDTH, DEPTH = 2**14, 5


def tfx_sketch(counters):
    """The package's own imports need TensorFlow, but its extension module does not."""
    if "tfx_bsl_extension" not in sys.modules:
        (folder,) = importlib.util.find_spec("tfx_bsl").submodule_search_locations
        path = next(Path(folder).rglob("tfx_bsl_extension*.so"))
        spec = importlib.util.spec_from_file_location("tfx_bsl_extension", path)
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    return sys.modules["tfx_bsl_extension"].sketches.MisraGriesSketch(counters)


def ours(keys, counters=COUNTERS):
    summary = MisraGries(counters)
    summary.update(keys)
    return summary.top(N)


def ours_one_by_one(keys):
    summary = MisraGries(COUNTERS)
    for key in keys:
        summary.add(key)
    return summary.top(N)


def tfx(keys, counters=COUNTERS):
    sketch = tfx_sketch(counters)
    sketch.AddValues(keys)
    return [it.decode() for it in sketch.Estimate().field("values")[:N].to_pylist()]


def frequent_items(keys, counters=COUNTERS):
    sketch = datasketches.frequent_strings_sketch(counters.bit_length())
    for key in keys:
        sketch.update(key)
    kind = datasketches.frequent_items_error_type.NO_FALSE_NEGATIVES
    # All its keys at once would take more memory than the sketch.
    least = sketch.total_weight // 10_000 if counters > COUNTERS else 1
    return [it[0] for it in sketch.get_frequent_items(kind, least)[:N]]


def bounter_table(keys):
    table = bounter.HashTable(buckets=2048)
    table.update(keys)
    return [key for key, _ in sorted(table.items(), key=lambda it: -it[1])[:N]]


def our_sketch(keys):
    sketch = CountMinSketch(WIDTH, DEPTH)
    sketch.update(keys)
    return sketch.estimate


def their_sketch(keys):
    sketch = datasketches.count_min_sketch(DEPTH, WIDTH)
    for key in keys:
        sketch.update(key)
    return sketch.get_estimate


def bounter_sketch(keys):
    sketch = bounter.CountMinSketch(width=WIDTH, depth=DEPTH)
    sketch.update(keys)
    return sketch.__getitem__


def _check(answer, counts, kind):
    """Ours must be right about its bounds, and every tool must find the heaviest key."""
    if callable(answer):
        assert (np.array([*map(answer, vocabulary(kind)[:N].to_pylist())]) >= counts[:N]).all()
        return
    top = None if isinstance(answer, list) else asdict(answer)
    listed = numbers_of([it["key"] for it in top["items"]] if top else answer, kind)
    assert listed[0] == counts.argmax()
    if top:
        check_bounds(top["items"], listed, counts, top["unlisted_at_most"])
        assert recall(listed, counts, N) == 1


def main():
    pa.set_cpu_count(1)
    kinds, cells = {"Zipf": (1.1, "short"), "Flat": (0.7, "short"), "Long": (1.1, "long")}, {}
    for skew, kind in kinds.values():
        ids = zipf(ROWS, skew, seed=5)
        array = vocabulary(kind).take(ids)
        for name, goal, calls in _cases(array, array.to_pylist()):
            timed = in_turn(calls)
            for _, answer in timed.values():
                _check(answer, np.bincount(ids, minlength=UNIVERSE), kind)
            mine = timed.pop("")[0]
            theirs, peer = min((seconds, tool) for tool, (seconds, _) in timed.items())
            RATIOS.setdefault(name, (theirs / mine, goal))
            cell = f"{mine / ROWS * 1e9:.1f}, {theirs / mine:.1f}x {peer}"
            cells.setdefault(name, []).append(cell)
    heading("Nanoseconds a key, and the ratio to the fastest peer", "Call", *kinds)
    for name, found in cells.items():
        row(name, *found)


def _cases(array, keys):
    mine, sketches = {"": lambda: ours(array)}, {"DataSketches": lambda: frequent_items(keys)}
    yield "MisraGries.update, Arrow", 7, mine | {"tfx-bsl": lambda: tfx(array)} | sketches
    yield (
        "CountMinSketch.update, Arrow",
        8,
        {
            "": lambda: our_sketch(array),
            "DataSketches": lambda: their_sketch(keys),
            "bounter": lambda: bounter_sketch(keys),
        },
    )
    yield (
        "update, list",
        2,
        {"": lambda: ours(keys)} | sketches | {"bounter": lambda: bounter_table(keys)},
    )
    yield "add", 1, {"": lambda: ours_one_by_one(keys)} | sketches
