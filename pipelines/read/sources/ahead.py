"""Overlaps the making of each item with the use of the one before."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor


def read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Takes the next item on another thread. None may not be among them."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
