"""The small calls that a rate limiter or a DoFn makes, beside DataSketches' own."""

from collections import Counter

import datasketches

from heavyhitters.summaries import CountMinSketch, MisraGries

from .data import vocabulary, zipf
from .library import COUNTERS, DEPTH, WIDTH
from .measure import heading, in_turn, row

_HEAVY = datasketches.frequent_items_error_type.NO_FALSE_POSITIVES
_FEW = ["a", "b", "a", "c", "a"]
_WITHIN = 20  # Times the peer's time.


class Ours:
    def __init__(self, keys):
        self.summary, self.sketch = MisraGries(COUNTERS), CountMinSketch(WIDTH, DEPTH)
        self.summary.update(keys)
        self.sketch.update(keys)

    def bounds(self, keys):
        return [self.summary.bounds(key)[1] for key in keys]

    def add_bounds(self, keys):
        summary = self.summary
        return [summary.add(key) or summary.bounds(key)[1] for key in keys]

    def add_estimate(self, keys):
        sketch = self.sketch
        return [sketch.add(key) or sketch.estimate(key) for key in keys]

    def top(self, keys):
        return [self.summary.top(10).items[0].key for _ in keys]

    def add_top(self, keys):
        summary = self.summary
        return [summary.add(key) or summary.top(10).items[0].key for key in keys]

    def new(self, keys):
        found = []
        for _ in keys:
            summary = MisraGries(COUNTERS)
            for key in _FEW:
                summary.add(key)
            found.append(summary.top(10).items[0].key)
        return found


class DataSketches:
    """It gives one bound for a call, where ours gives both."""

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
            for key in _FEW:
                summary.update(key)
            found.append(summary.get_frequent_items(_HEAVY)[0][0])
        return found


def _check(method, before, keys, answers):
    counts = Counter(before)
    if "top" in method or method == "new":
        assert set(answers) == {"a" if method == "new" else counts.most_common(1)[0][0]}
        return
    for key, most in zip(keys, answers, strict=True):
        counts[key] += method != "bounds"
        assert counts[key] <= most <= counts[key] + 4 * (len(before) + len(keys)) / COUNTERS


def main():
    heading("Small calls, microseconds", "Call", "Ours", "DataSketches", "Times as long", "Goal")
    before = vocabulary("short").take(zipf(1_000_000, 1.1, seed=7)).to_pylist()
    later = vocabulary("short").take(zipf(200_000, 1.1, seed=8)).to_pylist()
    for name, method, calls, within in [
        ("`bounds`", "bounds", 200_000, _WITHIN),
        ("`add`, then `bounds`", "add_bounds", 200_000, _WITHIN),
        ("`add`, then `estimate`", "add_estimate", 200_000, _WITHIN),
        ("`top(10)`", "top", 5000, _WITHIN),
        ("`add`, then `top(10)`", "add_top", 1000, None),
        ("A new summary of five rows, and its answer", "new", 20_000, _WITHIN),
    ]:
        keys, seconds = later[:calls], []
        for _ in range(3):
            ours, peer = getattr(Ours(before), method), getattr(DataSketches(before), method)
            timed = in_turn({it: lambda it=it, keys=keys: it(keys) for it in (ours, peer)}, 1)
            seconds.append([it for it, _ in timed.values()])
            _check(method, before, keys, timed[ours][1])
        mine, theirs = (min(it) / calls * 1e6 for it in zip(*seconds, strict=True))
        row(name, mine, theirs, f"{mine / theirs:.0f}", within or "")
