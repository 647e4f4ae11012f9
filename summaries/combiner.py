"""The life cycle of a Beam `CombineFn`, for code that merges through one but imports no Beam."""

from collections.abc import Iterable
from typing import Protocol


class Combiner[Input, Accumulator, Output](Protocol):
    def create_accumulator(self) -> Accumulator: ...

    def add_input(self, accumulator: Accumulator, element: Input) -> Accumulator: ...

    def merge_accumulators(self, accumulators: Iterable[Accumulator]) -> Accumulator:
        """May change the first of them, and no other."""

    def extract_output(self, accumulator: Accumulator) -> Output: ...


def combine[Input, Accumulator, Output](
    combiner: Combiner[Input, Accumulator, Output], inputs: Iterable[Input]
) -> Output:
    accumulator = combiner.create_accumulator()
    for element in inputs:
        accumulator = combiner.add_input(accumulator, element)
    return combiner.extract_output(accumulator)
