"""The small calls that a rate limiter or a DoFn makes, beside DataSketches' own."""

from collections import Counter
from functools import partial

from heavyhitters.summaries import CountMinSketch, MisraGries

from .data import vocabulary, zipf
from .measure import by_peer, heading, in_turn, row
from .sizes import COUNTERS, DEPTH, FEW, WIDTH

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
            for key in FEW:
                summary.add(key)
            found.append(summary.top(10).items[0].key)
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
    before = vocabulary("short").take(zipf(1_000_000, 1.1, seed=7))
    later = vocabulary("short").take(zipf(200_000, 1.1, seed=8))
    for name, method, calls, within in [
        ("`bounds`", "bounds", 200_000, _WITHIN),
        ("`add`, then `bounds`", "add_bounds", 200_000, _WITHIN),
        ("`add`, then `estimate`", "add_estimate", 200_000, _WITHIN),
        ("`top(10)`", "top", 5000, _WITHIN),
        ("`add`, then `top(10)`", "add_top", 1000, None),
        ("A new summary of five rows, and its answer", "new", 20_000, _WITHIN),
    ]:
        known, keys, seconds = before.to_pylist(), later[:calls].to_pylist(), []
        for _ in range(3):
            (ours,) = in_turn({"": partial(getattr(Ours(known), method), keys)}, 1).values()
            peer, _ = by_peer("small_calls", before, method, later[:calls])
            seconds.append((ours.seconds, peer.seconds))
            _check(method, known, keys, ours.result)
        mine, theirs = (min(it) / calls * 1e6 for it in zip(*seconds, strict=True))
        row(name, mine, theirs, f"{mine / theirs:.0f}", within or "")
