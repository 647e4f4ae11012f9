"""Decodes Avro records straight to columns with Polars, which knows only some of Avro's types.

So it is given a schema of those types alone, under which the same bytes hold the same values.
"""

import io
from collections.abc import Collection, Mapping
from typing import Any

import fastavro
import polars as pl
import pyarrow as pa

from .parquet import leaves_of

type Schema = Any  # JSON.
type Path = tuple[str, ...]

_PLAIN = "boolean", "int", "long", "float", "double", "bytes"
_SYNC = bytes(range(1, 17))
_MOST_DIGITS = 38
_MOST_TYPES = 10_000  # Named types are spelled out at each use, which could go on for long.


class BeyondPolarsError(Exception):
    """The schema has a union of several types, or a recursive one, or a used field is a map."""


class ColumnReader:
    def __init__(self, schema: Schema, paths: Mapping[str, Path]) -> None:
        self.paths, self._used = paths, set(paths.values())
        self._named: dict[str, Schema] = {}
        self._symbols: dict[Path, pa.Array] = {}
        self._made = 0
        plain, header = self._plain(schema, (), ()), io.BytesIO()
        if not paths or not isinstance(plain, dict) or plain["type"] != "record":
            raise BeyondPolarsError
        fastavro.writer(header, plain, [], sync_marker=_SYNC)
        self._header = header.getvalue()

    def read(self, data: bytes, count: int) -> dict[str, pa.Array]:
        """Of so many records, back to back."""
        file = io.BytesIO()
        file.write(self._header)
        fastavro.schemaless_writer(file, "long", count)
        fastavro.schemaless_writer(file, "long", len(data))
        file.writelines([data, _SYNC])
        file.seek(0)
        try:
            frame = pl.read_avro(file, columns=sorted({path[0] for path in self._used}))
        except pl.exceptions.PolarsError, pl.exceptions.PanicException:
            raise ValueError("a block does not hold what the schema says") from None
        (batch,) = frame.to_arrow().to_batches()
        columns = leaves_of(batch, dict(self.paths))
        return {name: self._restored(columns[name], path) for name, path in self.paths.items()}

    def _restored(self, column: pa.Array, path: Path) -> pa.Array:
        if path in self._symbols:
            return pa.DictionaryArray.from_arrays(column, self._symbols[path])
        return column.cast(pa.float64()) if pa.types.is_float32(column.type) else column

    def _plain(self, schema: Schema, path: Path, within: Collection[str]) -> Schema:
        if isinstance(schema, list):
            if len(schema) != 2 or "null" not in schema:
                raise BeyondPolarsError
            return [it if it == "null" else self._plain(it, path, within) for it in schema]
        if isinstance(schema, str):
            schema = self._named.get(schema, {"type": schema})
        kind, is_used = schema["type"], path in self._used
        if "name" in schema:
            self._named[schema["name"]] = schema
        if kind == "record" and schema["name"] not in within and schema["fields"]:
            inside = *within, schema["name"]
            return self._record(
                {
                    it["name"]: self._plain(it["type"], (*path, it["name"]), inside)
                    for it in schema["fields"]
                }
            )
        if kind in ("array", "map"):
            items = self._plain(schema.get("items") or schema["values"], (*path, ""), within)
            if is_used and schema.get("items") not in ("string", "int", "long"):
                raise BeyondPolarsError
            pairs = self._record({"key": "bytes", "value": items}) if kind == "map" else None
            return {"type": "array", "items": pairs or items}
        if kind == "enum":
            self._symbols[path] = pa.array(schema["symbols"], pa.string())
            return "int"
        # Text is checked later, where a bad value rejects only its row.
        kind = "bytes" if kind == "string" else kind
        if kind not in (*_PLAIN, "fixed"):
            raise BeyondPolarsError
        plain = {
            "type": kind,
            **({"name": self._name(), "size": schema["size"]} if kind == "fixed" else {}),
        }
        if not is_used or schema.get("logicalType") != "decimal":
            return plain if kind == "fixed" else kind
        if schema["precision"] > _MOST_DIGITS:
            raise BeyondPolarsError
        return {**schema, **plain}

    def _record(self, types: dict[str, Schema]) -> Schema:
        fields = [{"name": name, "type": it} for name, it in types.items()]
        return {"type": "record", "name": self._name(), "fields": fields}

    def _name(self) -> str:
        self._made += 1
        if self._made > _MOST_TYPES:
            raise BeyondPolarsError
        return f"type{self._made}"
