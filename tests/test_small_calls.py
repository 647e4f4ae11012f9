"""Single keys and tiny summaries take short cuts, which must never show in an answer."""

import enum
import pickle
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from heavyhitters.summaries import CountMinSketch, MisraGries
from heavyhitters.summaries.grouped import counters

KEYS = {
    "str": lambda number: (
        ["", "é", "日", "\ud800", "k" * 15][number % 5] + str(number) * (number % 9)
    ),
    "bytes": lambda number: b"\xff\x00none\xff"[: number % 9] + b"x" * (number // 9 * 7),
    "int": lambda number: (number - 7) * 10 ** (number % 25),
    "tuple": lambda number: ([None, "a", 2, b"c"][number % 4], number // 4),
}


def some_rows(rng, kind, size, distinct=40):
    weights = rng.choice([[1], [0, 1, 7], [1, 0.5, 2.25]])
    numbers = (int(distinct * rng.random() ** 2) for _ in range(size))
    return [(None if it == 3 else KEYS[kind](it), rng.choice(weights)) for it in numbers]


def added(rows, capacity):
    summary = MisraGries(capacity)
    for key, weight in rows:
        summary.add(key, weight)
    return summary


def in_columns(rows, capacity):
    summary = MisraGries(capacity)
    summary.update(iter([key for key, _ in rows]), iter([weight for _, weight in rows]))
    return summary


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("kind", KEYS)
def test_tiny_summaries_answer_and_merge_as_those_in_columns_do(kind, seed):
    rng = random.Random(seed)
    capacity, n = rng.choice([3, 20, 100]), rng.choice([1, 5, 50])
    parts = [some_rows(rng, kind, rng.choice([0, 1, 4, 60])) for _ in range(3)]
    tiny, columns = MisraGries(capacity), in_columns([], capacity)
    for rows in parts:
        one, other = added(rows, capacity), in_columns(rows, capacity)
        assert added(rows, capacity).top(n) == other.top(n)
        if seed % 2:
            one.compact()
            other.compact()
        tiny.merge(pickle.loads(pickle.dumps(one)))
        columns.merge(other)
    tiny.merge(tiny)
    columns.merge(columns)
    for key in {key for rows in parts for key, _ in rows}:
        assert tiny.bounds(key) == columns.bounds(key)
    assert repr(tiny.top(n)) == repr(columns.top(n))
    assert tiny.total == 2 * sum(weight for rows in parts for _, weight in rows)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KEYS)
def test_bounds_after_each_add_hold_whatever_else_was_asked(kind, seed, monkeypatch):
    monkeypatch.setattr(counters, "_FIRST_LIMIT", 50)
    monkeypatch.setattr(counters, "_LIMIT", 30)
    rng = random.Random(seed)
    limiter, watched, true = MisraGries(8), MisraGries(8), Counter()
    rows = some_rows(rng, kind, 500, distinct=300)
    for key, weight in rows:
        true[key] += weight
        limiter.add(key, weight)
        watched.add(key, weight)
        listed = watched.top(3).items
        for asked in key, rng.choice(rows)[0]:
            lower, upper = limiter.bounds(asked)
            assert lower <= true[asked] <= upper <= lower + true.total() / 9
            assert (lower, upper) == watched.bounds(asked)
        assert all(limiter.bounds(it.key) == (it.lower, it.upper) for it in listed)
    assert upper > lower


@pytest.mark.parametrize("width", [8, 4096])
@pytest.mark.parametrize("kind", KEYS)
def test_an_estimate_after_each_add_is_that_of_the_column(kind, width):
    rng = random.Random(width)
    single, whole = CountMinSketch(width, 3), CountMinSketch(width, 3)
    rows = [(key, rng.choice([1, 1, 5, -1])) for key, _ in some_rows(rng, kind, 600, 2000)]
    for key, weight in [*rows, (rows[0][0], 0.5), (rows[1][0], 2)]:
        single.add(key, weight)
        whole.update([key], [weight])
        assert single.estimate(key) == whole.estimate_many([key])[0]
    assert np.array_equal(single.used_cells(), whole.used_cells())


def test_keys_of_derived_types_count_as_their_plain_values():
    class Loose(str):
        def __eq__(self, other):
            return True

        def __hash__(self):
            return 0

    words, numbers, pairs = MisraGries(), MisraGries(), MisraGries()
    for key in Loose("a"), Loose("b"), enum.StrEnum("Word", "a").a:
        words.add(key)
    numbers.add(np.int8(4))
    pairs.add((np.int64(1), (Loose("a"),)))
    found = [pickle.loads(pickle.dumps(it)).top().items for it in (words, numbers, pairs)]
    listed = [(it.key, it.count) for items in found for it in items]
    assert repr(listed) == "[('a', 2), ('b', 1), (4, 1), ((1, ('a',)), 1)]"


def test_changing_an_answer_leaves_the_next_one_whole():
    summary = in_columns([("a", 2), ("b", 1)], 10)
    summary.top().items.clear()
    assert [it.key for it in summary.top().items] == ["a", "b"]
    summary.add("b", 2)
    assert [it.key for it in summary.top().items] == ["b", "a"]


def test_threads_that_share_a_side_input_get_the_same_answers():
    def ask(summary, turn):
        [summary.top, summary.to_bytes, lambda: summary.above(0.1)][turn % 3]()
        return summary.bounds(7), summary.total

    stored, interval = (
        pickle.dumps(added([(it, 2) for it in range(900)], 1000)),
        sys.getswitchinterval(),
    )
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            for _ in range(40):
                answers = threads.map(ask, [pickle.loads(stored)] * 6, range(6))
                assert set(answers) == {((2, 2), 1800)}
    finally:
        sys.setswitchinterval(interval)
