"""The library's peers, which run in the older Python that they need: see `measure.by_peer`."""

import importlib.util
import pickle
import sys
from pathlib import Path

import bounter
import datasketches

from .measure import in_turn, peak_growth
from .sizes import COUNTERS, DEPTH, FEW, WIDTH, N

_HEAVY = datasketches.frequent_items_error_type.NO_FALSE_POSITIVES


def _tfx_sketches():
    """The package's own imports need TensorFlow, but its extension module does not."""
    if "tfx_bsl_extension" not in sys.modules:
        (folder,) = importlib.util.find_spec("tfx_bsl").submodule_search_locations
        path = next(Path(folder).rglob("tfx_bsl_extension*.so"))
        spec = importlib.util.spec_from_file_location("tfx_bsl_extension", path)
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    return sys.modules["tfx_bsl_extension"].sketches


def tfx(keys, counters=COUNTERS):
    sketch = _tfx_sketches().MisraGriesSketch(counters)
    sketch.AddValues(keys)
    return [it.decode() for it in sketch.Estimate().field("values")[:N].to_pylist()]


def frequent_items(keys, counters=COUNTERS):
    sketch = datasketches.frequent_strings_sketch(counters.bit_length())
    for key in keys:
        sketch.update(key)
    kind = datasketches.frequent_items_error_type.NO_FALSE_NEGATIVES
    # All the keys of a large one would take more memory than the sketch.
    least = sketch.total_weight // 10_000 if counters > COUNTERS else 1
    return [it[0] for it in sketch.get_frequent_items(kind, least)[:N]]


def bounter_table(keys):
    table = bounter.HashTable(buckets=2048)
    table.update(keys)
    return [key for key, _ in sorted(table.items(), key=lambda it: -it[1])[:N]]


def count_min(keys):
    sketch = datasketches.count_min_sketch(DEPTH, WIDTH)
    for key in keys:
        sketch.update(key)
    return {key: sketch.get_estimate(key) for key in keys[:N]}


def bounter_sketch(keys):
    sketch = bounter.CountMinSketch(width=WIDTH, depth=DEPTH)
    sketch.update(keys)
    return {key: sketch[key] for key in keys[:N]}


class SmallCalls:
    """DataSketches gives one bound for a call, where ours gives both."""

    def __init__(self, keys):
        self.summary = datasketches.frequent_strings_sketch(11)
        self.sketch = datasketches.count_min_sketch(DEPTH, WIDTH)
        for key in keys:
            self.summary.update(key)
            self.sketch.update(key)
        self.tenth = self.summary.get_frequent_items(_HEAVY)[10][1]

    def bounds(self, keys):
        return [self.summary.get_upper_bound(key) for key in keys]

    def add_bounds(self, keys):
        summary = self.summary
        return [summary.update(key) or summary.get_upper_bound(key) for key in keys]

    def add_estimate(self, keys):
        sketch = self.sketch
        return [sketch.update(key) or sketch.get_estimate(key) for key in keys]

    def top(self, keys):
        return [self.summary.get_frequent_items(_HEAVY, self.tenth)[0][0] for _ in keys]

    def add_top(self, keys):
        summary, tenth = self.summary, self.tenth
        return [
            summary.update(it) or summary.get_frequent_items(_HEAVY, tenth)[0][0] for it in keys
        ]

    def new(self, keys):
        found = []
        for _ in keys:
            summary = datasketches.frequent_strings_sketch(11)
            for key in FEW:
                summary.update(key)
            found.append(summary.get_frequent_items(_HEAVY)[0][0])
        return found


def _prepared(name, keys, *more):
    if name == "small_calls":
        method, later = getattr(SmallCalls(keys.to_pylist()), more[0]), more[1].to_pylist()
        return lambda: method(later)
    count, keys = globals()[name], keys if name == "tfx" else keys.to_pylist()
    count(keys[:1000])  # Loads its code.
    return lambda: count(keys, *more)


if __name__ == "__main__":
    call = _prepared(*pickle.load(sys.stdin.buffer))
    megabytes, found = peak_growth(lambda: in_turn({"": call}, 1)[""])
    pickle.dump((found, megabytes), sys.stdout.buffer)
