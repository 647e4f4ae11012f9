"""Where a scanning kernel notes the start and end of each field that the job uses."""

import numpy as np

from heavyhitters.summaries.columns.jit import Array, byte_at, inline
from heavyhitters.summaries.columns.strings import Strings

_DASH = ord("-")


class Slots:
    def __init__(self, places: dict[str, int], fields: int) -> None:
        """`places` says which of the format's fields each name is."""
        used = sorted(set(places.values()))
        self.places, self.numbers = places, np.full(fields, -1)  # A slot for each field, or -1.
        self.numbers[used], self.count = range(len(used)), len(used)

    def room(self, rows: int) -> Array:
        """By slot, the starts and the ends."""
        return np.zeros((self.count, 2, rows), np.int64)

    def fields(self, data: Array, found: Array) -> dict[str, Strings]:
        return {name: Strings(data, *found[self.numbers[at]]) for name, at in self.places.items()}


@inline
def put(data: Array, found: Array, slot: int, row: int, start: int, end: int) -> None:
    """Logs write `-` for no value."""
    if slot >= 0 and start < end and (end - start > 1 or byte_at(data, start) != _DASH):
        found[slot, 0, row], found[slot, 1, row] = start, end
