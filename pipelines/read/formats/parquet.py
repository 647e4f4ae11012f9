"""Parquet, split by row group. Only the columns that the job uses are read."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.pipelines.read.names import place_of
from heavyhitters.pipelines.read.rows import Rows
from heavyhitters.summaries.columns.jit import Array

from .base import FileDecoder

_BATCH, _CODED_BATCH = 1 << 16, 1 << 18
_LENGTH_BYTES = 4  # What a string takes besides its text, unless it is in a dictionary.
_OPTIONS = {
    "buffer_size": 1 << 20,
    "pre_buffer": False,
    "page_checksum_verification": True,
    "coerce_int96_timestamp_unit": "us",
}


class Decoder(FileDecoder):
    def read(self, file: IO[bytes], start: int, stop: int) -> Iterator[Rows]:
        try:
            yield from self._read(file, start, stop)
        except (pa.ArrowException, OSError) as error:
            reason = str(error).splitlines()[0]
            raise JobError(f"{self.source} is damaged or not Parquet: {reason}") from None

    def _read(self, file: IO[bytes], start: int, stop: int) -> Iterator[Rows]:
        reader = pq.ParquetFile(file, **_OPTIONS)
        self.known = names_of(reader.schema_arrow)
        paths = paths_of(reader.schema_arrow, self.present, self.source)
        # Writers of this old type mean an instant, though they name no zone.
        instants = {it.path for it in reader.schema if it.physical_type == "INT96"}
        columns = [".".join(path) for path in paths.values()]
        places = [place for place, it in enumerate(reader.schema) if it.path in columns]
        row, coded = 0, list[str]()
        for number in range(reader.num_row_groups):
            group = reader.metadata.row_group(number)
            first, row = row, row + group.num_rows
            if not group.num_rows or not start <= group.column(0).data_page_offset < stop:
                continue
            if (found := _coded(group, places)) != coded:
                coded = found
                reader = pq.ParquetFile(
                    file, metadata=reader.metadata, read_dictionary=coded, **_OPTIONS
                )
            size = _CODED_BATCH if coded else _BATCH
            for batch in reader.iter_batches(size, [number], columns, use_threads=False):
                fields = leaves_of(batch, paths)
                for name, path in paths.items():
                    if ".".join(path) in instants:
                        fields[name] = fields[name].cast(pa.timestamp("us", "UTC"))
                yield self.filled(typed_rows(self.source, fields, len(batch), "row {}", first + 1))
                first += len(batch)
            if first != row:
                raise OSError("a row group has fewer rows than it declares")


def _coded(group: pq.RowGroupMetaData, places: Sequence[int]) -> list[str]:
    """The columns of text that fit their dictionary. Arrow would hash the values of any other."""
    return [
        it.path_in_schema
        for it in map(group.column, places)
        if it.physical_type == "BYTE_ARRAY"
        and it.has_dictionary_page
        and it.total_uncompressed_size < _LENGTH_BYTES * it.num_values
    ]


def names_of(schema: pa.Schema) -> list[str]:
    return [".".join(path) for path in _leaves(schema, ())]


def paths_of(schema: pa.Schema, wanted: Sequence[str], source: str) -> dict[str, tuple[str, ...]]:
    """The way to each field through nested records."""
    leaves, known = list(_leaves(schema, ())), names_of(schema)
    return {name: leaves[place_of(name, known, source)] for name in wanted}


def leaves_of(batch: pa.RecordBatch, paths: dict[str, tuple[str, ...]]) -> dict[str, pa.Array]:
    return {name: _leaf(batch, path) for name, path in paths.items()}


def typed_rows(
    source: str, fields: dict[str, pa.Array], size: int, position: str, first: int
) -> Rows:
    """`position` is a template for a row's number, counted from `first`."""

    def describe(rows: Array) -> Iterable[tuple[str, str]]:
        for row in rows.tolist():
            values = {name: _shown(column[row : row + 1]) for name, column in fields.items()}
            yield position.format(first + row), json.dumps(values, ensure_ascii=False, default=str)

    return Rows(size, fields, source, describe)


def _shown(value: pa.Array) -> object:
    try:
        return value.to_pylist()[0]
    except ValueError, OverflowError:
        return "?"


def _leaves(fields: Iterable[pa.Field], path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _leaves(field.type, (*path, field.name))
        else:
            yield *path, field.name


def _leaf(batch: pa.RecordBatch, path: tuple[str, ...]) -> pa.Array:
    column = batch.column(path[0])
    return pc.struct_field(column, list(path[1:])) if path[1:] else column
