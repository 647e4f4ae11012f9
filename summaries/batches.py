"""Cuts any collection of keys, with their weights, into checked columns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from .columns.jit import Array
from .columns.strings import Strings
from .columns.weights import weight_column
from .keys import Key, key_column

# An iterable, a NumPy or Arrow array, or a pandas or Polars series.
type Column = Iterable[Any]

_BATCH = 1 << 16
_SLICEABLE = (list, tuple, np.ndarray, pa.Array, pa.ChunkedArray)


class KeyBatch(NamedTuple):
    kind: str
    keys: Strings
    weights: Array | None


def batches_of(keys: Column, weights: Column | None) -> Iterator[KeyBatch]:
    if isinstance(keys, str | bytes):
        raise TypeError("expected a collection of keys, not one key")
    if weights is not None:
        weights = _as_arrow(weights)
        weights = weights if isinstance(weights, _SLICEABLE) else iter(weights)
    done = 0
    for some in _slices(_as_arrow(keys)):
        column = None if weights is None else weight_column(_next(weights, done, len(some)))
        if column is not None and len(column) < len(some):
            raise ValueError("there are fewer weights than keys")
        yield KeyBatch(*key_column(some), column)
        done += len(some)
    if weights is not None and len(_next(weights, done, 1)):
        raise ValueError("there are more weights than keys")


def _slices(keys: Column) -> Iterator[Sequence[Key]]:
    """Of a size that is converted within the cache, which Python objects fill sooner."""
    for chunk in keys.chunks if isinstance(keys, pa.ChunkedArray) else [keys]:
        size = _BATCH if isinstance(chunk, np.ndarray | pa.Array) else _BATCH // 4
        source, done = chunk if isinstance(chunk, _SLICEABLE) else iter(chunk), 0
        while len(some := _next(source, done, size)):
            yield some
            done += size


def _next(source: Column, done: int, size: int) -> Sequence[Key]:
    if isinstance(source, _SLICEABLE):
        return cast(Sequence[Key], source)[done : done + size]
    return list(islice(source, size))


def _as_arrow(values: Any) -> Column:
    if hasattr(values, "iloc") and values.dtype == object:
        # Arrow would turn a mix of text and bytes into bytes, and tuples into lists.
        values = values.where(values.notna(), None).tolist()
    elif hasattr(values, "iloc"):
        values = pa.array(values)
    elif hasattr(values, "__arrow_c_stream__") and not isinstance(values, pa.ChunkedArray):
        values = pa.chunked_array(values)
    return cast(Column, values)
