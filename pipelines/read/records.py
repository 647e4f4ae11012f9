"""The fields that a job uses, of Beam's rows, named tuples or dicts, as an Arrow table."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import attrgetter, itemgetter
from typing import Any

import pyarrow as pa

from .fields.text import spelled
from .names import folded, place_of
from .wanted import Wanted

type Record = Any


def is_record(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "_asdict")


def table_of_records(records: Sequence[Record], wanted: Wanted) -> pa.Table:
    first = records[0]
    if not is_record(first):
        raise TypeError(
            f"HeavyHitters takes rows with a schema or Arrow tables, not {type(first).__name__}. "
            "For plain keys, use HeavyHitters.Globally or HeavyHitters.PerKey"
        )
    known = [str(name) for name in (first if isinstance(first, Mapping) else first._asdict())]
    columns = {"": pa.nulls(len(records))}  # It keeps their number if no field is used.
    for name in wanted.among(known):
        path = [name] if folded(name) in map(folded, known) else name.split(".")
        path[0] = known[place_of(path[0], known, "the rows' schema")]
        columns[name] = column_of(_values(records, path))
    return pa.table(columns)


def _values(records: Sequence[Record], path: Sequence[str]) -> Sequence[object]:
    for step in path:
        if "." not in step:
            with suppress(AttributeError, KeyError, TypeError):  # As where a record is null.
                get = itemgetter if isinstance(records[0], Mapping) else attrgetter
                records = list(map(get(step), records))
                continue
        records = [
            it.get(step) if isinstance(it, Mapping) else getattr(it, step, None) for it in records
        ]
    return records


def column_of(values: Sequence[Any]) -> pa.Array:
    """Values of mixed types become text, so that none is read by what its neighbours are."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds and all(hasattr(it, "micros") for it in kinds):  # Beam's Timestamp.
        micros = [None if it is None else it.micros for it in values]
        return pa.array(micros, pa.timestamp("us", "UTC"))
    if len(kinds) <= 1:
        with suppress(pa.ArrowException, OverflowError, UnicodeError):
            return pa.array(values)
    return pa.array(list(map(spelled, values)), pa.binary())
