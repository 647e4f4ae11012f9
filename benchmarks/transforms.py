"""The transforms in a user's pipeline, beside Beam's exact ones. The rows are made beforehand."""

from functools import partial

import apache_beam as beam
from apache_beam.transforms.combiners import Count, Top
from apache_beam.typehints.row_type import RowTypeConstraint

from heavyhitters.pipelines import HeavyHitters

from .data import Dataset, vocabulary
from .measure import RATIOS, heading, in_turn, row

_ROW = RowTypeConstraint.from_fields([("key", str), ("bytes", int)])
# Beam pickles a step's arguments, but finds these through their module.
ROWS, FOUND = [], []


def _rows(_):
    return ROWS


def _note(answer):
    FOUND.append(answer)


def _run(kind, counting):
    FOUND.clear()
    with beam.Pipeline("FnApiRunner") as pipeline:
        made = pipeline | beam.Impulse() | beam.FlatMap(_rows).with_output_types(kind)
        _ = counting(made) | beam.Map(_note)
    return sorted(FOUND)


def _counts(answer):
    return [it.count for it in answer.items]


def our_keys(keys):
    return keys | HeavyHitters.Globally(10) | beam.Map(_counts)


def beams_keys(keys):
    return keys | Count.PerElement() | beam.Values() | Top.Of(10).without_defaults()


def _windowed(counting):
    return lambda keys: counting(keys | beam.WindowInto(beam.window.FixedWindows(60)))


def our_groups(pairs):
    return pairs | HeavyHitters.PerKey(10) | beam.MapTuple(lambda group, it: (group, _counts(it)))


def beams_groups(pairs):
    counts = pairs | Count.PerElement() | beam.MapTuple(lambda pair, count: (pair[0], count))
    return counts | Top.PerKey(10)


def our_rows(rows):
    return rows | HeavyHitters(key="key", weight="bytes") | beam.Map(_counts)


def beams_rows(rows):
    sums = rows | beam.GroupBy("key").aggregate_field("bytes", sum, "total")
    return sums | beam.Map(lambda it: it.total) | Top.Of(10)


def _cases():
    (piece,) = Dataset("csv", 1_000_000).pieces()
    keys = vocabulary("short").take(piece["key"]).to_pylist()
    yield "`Globally`", 2, keys, str, our_keys, beams_keys
    yield "`Globally`, windowed", 2, keys[:100_000], str, *map(_windowed, (our_keys, beams_keys))
    pairs = list(zip((piece["user"] % 2000).tolist(), keys, strict=True))[:100_000]
    yield "`PerKey`, 2,000 groups", 1.5, pairs, tuple[int, str], our_groups, beams_groups
    sizes = piece["bytes"].tolist()
    rows = [beam.Row(key=key, bytes=size) for key, size in zip(keys, sizes, strict=True)]
    yield "Weighted `beam.Row`s", 3, rows, _ROW, our_rows, beams_rows


def main():
    heading("Transforms", "Transform", "Rows", "Ours, s", "Beam's, s", "Ratio")
    for name, goal, ROWS[:], kind, *countings in _cases():
        calls = {it: partial(_run, kind, it) for it in countings}
        (ours, answer), (beams, exact) = in_turn(calls, 3).values()
        assert answer == exact
        RATIOS[name] = beams / ours, goal
        row(name, f"{len(ROWS):,}", ours, beams, f"{beams / ours:.1f}")
