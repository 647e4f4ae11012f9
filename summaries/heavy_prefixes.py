"""Hierarchical heavy hitters: a Misra-Gries summary of each key and all its prefixes.

With total weight N and at most L levels, counting the key itself as one:

    lower <= weight under a prefix <= upper <= lower + L * N / (k + 1)

`grouped.prefixes` chooses from those the prefixes that are heavy on their own account.
"""

from .columns.jit import Array
from .columns.strings import Strings
from .columns.weights import Weight, plain
from .counted import CounterSummary, above
from .grouped.bounds import estimates_of
from .grouped.prefixes import rank_prefixes
from .hierarchies import HIERARCHIES
from .keys import decode
from .results import TopK, top_k


class HeavyPrefixes(CounterSummary):
    """Finds the heavy subnets, URL families or domains of text keys, at whichever level they are.

    `prefixes` is "ip", "path" or "domain".
    """

    __slots__ = ("_prefixes",)
    _stored_as = b"P"
    _SETTINGS = "prefixes", "capacity"

    def __init__(self, prefixes: str, capacity: int = 10_000) -> None:
        if prefixes not in HIERARCHIES:
            raise ValueError(f"prefixes must be one of {', '.join(HIERARCHIES)}, not {prefixes!r}")
        super().__init__(capacity)
        self._prefixes, self._kind = prefixes, "str"

    @property
    def prefixes(self) -> str:
        return self._prefixes

    def bounds(self, prefix: str) -> tuple[Weight, Weight]:
        """The least and the most weight under a key or a prefix, spelled as in an answer."""
        (keys,) = self._asked([prefix])
        lower, upper = self._counters.bounds(HIERARCHIES[self._prefixes].parsed(*keys.to_list()))
        return plain(lower), plain(upper)

    def above(self, share: float = 0.05) -> TopK:
        """Every prefix whose own weight may exceed this share of the total, as a `Prefix`."""
        hierarchy = HIERARCHIES[self._prefixes]
        ranking = rank_prefixes(estimates_of(self._table()), above(share), hierarchy)
        return top_k(ranking, [decode("str", key) for key in ranking.items.keys.to_list()])

    def _absorb(self, keys: Strings, weights: Array | None) -> None:
        hierarchy = HIERARCHIES[self._prefixes]
        self._add(keys := hierarchy.encoded(keys), weights)
        for rows, prefixes in hierarchy.ancestors(keys):
            own = weights if weights is None or rows is None else weights[rows]
            self._counters.add_again(prefixes, own)
