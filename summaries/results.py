"""Answers as Python objects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .columns.weights import Weight, plain, plain_list
from .grouped.ranking import Ranking
from .keys import Key, sort_key

type Tally = dict[Key, Weight]


@dataclass(frozen=True, slots=True)
class Hitter:
    """A key whose true count lies in [lower, upper]. If `certain`, it belongs in the list."""

    key: Key
    count: Weight
    lower: Weight
    upper: Weight
    certain: bool


@dataclass(frozen=True, slots=True)
class Prefix(Hitter):
    """Its own weight, which is under no narrower listed prefix, lies in [own_lower, own_upper]."""

    own_lower: Weight
    own_upper: Weight


@dataclass(frozen=True, slots=True)
class TopK:
    """Keys by descending count. `exact` is said of their counts, and `proven` of the list."""

    items: list[Hitter]
    total: Weight
    unlisted_at_most: Weight
    exact: bool
    proven: bool


def top_k(ranking: Ranking, keys: Sequence[Key]) -> TopK:
    """The answer of a ranking of one group. `keys` are the ranking's, decoded."""
    items = ranking.items
    numbers = map(plain_list, (items.counts, items.lower, items.upper))
    own = map(plain_list, (ranking.own.lower, ranking.own.upper) if ranking.own else ())
    kind: Callable[..., Hitter] = Prefix if ranking.own else Hitter
    return TopK(
        items=list(map(kind, keys, *numbers, ranking.certain.tolist(), *own, strict=True)),
        total=plain(ranking.totals[0]),
        unlisted_at_most=plain(ranking.unlisted_at_most[0]),
        exact=bool(ranking.exact[0]),
        proven=bool(ranking.proven[0]),
    )


def exact_top(tally: Tally, n: int, total: Weight, kind: str) -> TopK:
    """The answer where every key's count is known."""
    order: Any = sort_key if kind == "tuple" or None in tally else None
    keys = sorted(tally, key=order)
    keys.sort(key=tally.__getitem__, reverse=True)
    items = [Hitter(key, count := plain(tally[key]), count, count, True) for key in keys[:n]]
    return TopK(items, total, plain(tally[keys[n]]) if n < len(keys) else 0, True, True)
