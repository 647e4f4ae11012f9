"""The byte layout that every stored summary shares. docs/storage.md specifies it."""

import json
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import mmh3
import numpy as np

from .columns.jit import Array

type Settings = dict[str, Any]  # JSON.

# By kind, the format version that last changed it, so that older releases read what they can.
_VERSIONS = {b"M": 1, b"C": 1, b"T": 1, b"S": 2, b"R": 2, b"K": 2, b"P": 2}
_MAGIC = b"HH"
_HEAD = struct.Struct("<2scBI")  # Magic, kind, version, length of the settings.
_COLUMN = struct.Struct("<BQ")  # Type, number of values.
_TYPES = tuple(map(np.dtype, ("u1", "<u2", "<u4", "<i8", "<f8")))
_CHECKSUM = 8


class DamagedError(ValueError):
    """Bytes that are not a whole summary which this release can read."""


def pack(kind: bytes, settings: Settings, columns: Sequence[Array]) -> bytes:
    text = json.dumps(settings, separators=(",", ":")).encode()
    pieces: list[bytes | memoryview] = [_HEAD.pack(_MAGIC, kind, _VERSIONS[kind], len(text)), text]
    for column in columns:
        code = _narrowest(column)
        pieces += [_COLUMN.pack(code, column.size), np.ascontiguousarray(column, _TYPES[code]).data]
    checksum = mmh3.mmh3_x64_128()
    for piece in pieces:
        checksum.update(piece)
    return b"".join([*pieces, checksum.digest()[:_CHECKSUM]])


@contextmanager
def unpack(kind: bytes, data: bytes) -> Iterator[tuple[Settings, list[Array]]]:
    """Gives the settings, and the columns as views. A fault in using them means damage too."""
    view = memoryview(data)
    if len(view) < _HEAD.size + _CHECKSUM or view[:2] != _MAGIC:
        raise DamagedError("these bytes are not a heavyhitters summary, or are cut short")
    _, found, version, length = _HEAD.unpack_from(view)
    body = view[:-_CHECKSUM]
    if version > (newest := _VERSIONS.get(found, _VERSIONS[kind])):
        raise DamagedError(
            f"the summary has format version {version} and this release reads up to {newest}: "
            "it is damaged or needs a newer heavyhitters"
        )
    if mmh3.mmh3_x64_128_digest(body)[:_CHECKSUM] != view[-_CHECKSUM:]:
        raise DamagedError("the summary is damaged or cut short: its checksum does not match")
    if found != kind:
        raise DamagedError("these bytes hold another kind of summary")
    try:
        at = _HEAD.size + length
        settings, columns = json.loads(bytes(body[_HEAD.size : at])), []
        while at < len(body):
            code, size = _COLUMN.unpack_from(body, at)
            columns.append(np.frombuffer(body, _TYPES[code], size, at + _COLUMN.size))
            at += _COLUMN.size + columns[-1].nbytes
        yield settings, columns
    except (ValueError, LookupError, TypeError, OverflowError, struct.error) as error:
        raise DamagedError(f"the summary is damaged: {error}") from None


def widen(column: Array) -> Array:
    """A stored column as kernels take it."""
    if column.dtype.kind != "f":
        return column.astype(np.int64)
    require(np.isfinite(column).all())
    return column.astype(np.float64)


def require(condition: object) -> None:
    """Kernels check no bounds, so a matching checksum is not enough to trust sizes."""
    if not condition:
        raise ValueError("its parts do not agree")


def _narrowest(column: Array) -> int:
    if column.dtype.kind == "f":
        return 4
    if column.dtype == np.uint8 or not column.size:
        return 0
    if column.min() < 0:
        return 3
    largest = int(column.max())
    return bisect_right((1 << 8, 1 << 16, 1 << 32), largest)
