"""Turns keys into bytes and back, the same way whatever container they came in.

Text is UTF-8, bytes are themselves and an int is little-endian two's complement in eight bytes,
or in as few more as it needs. As those can coincide, a summary holds keys of one kind, and None.
"""

import numbers
from collections.abc import Sequence
from typing import cast

import numpy as np
import pyarrow as pa

from .columns.jit import Array
from .columns.scan import split
from .columns.strings import Strings, as_bytes

type Key = "str | bytes | int | tuple[Key, ...] | None"

KINDS = ("", "str", "bytes", "int", "tuple")  # "" until a key other than None arrives.
PLAIN_TYPES = {"str": str, "bytes": bytes, "int": int}
_PLAIN_KINDS = {kind: name for name, kind in PLAIN_TYPES.items()} | {type(None): ""}
# Neither UTF-8 nor an int's bytes. A bytes key that starts like this gets it once more in front.
_NONE = b"\xff\x00none\xff"


def common_kind(first: str, second: str) -> str:
    if first and second and first != second:
        raise TypeError(f"{first} and {second} keys cannot share a summary")
    return first or second


def kind_of(key: object) -> str:
    if key is None:
        return ""
    for kind in (str, bytes, tuple):
        if isinstance(key, kind):
            return kind.__name__
    if isinstance(key, numbers.Integral) and not isinstance(key, bool):
        return "int"
    raise TypeError(
        f"a key must be str, bytes, int, a tuple of those or None, not {type(key).__name__}"
    )


def plain_key(key: Key) -> tuple[str, Key]:
    """Its kind, and the key in built-in types: two of those are equal only if their bytes are."""
    if (kind := _PLAIN_KINDS.get(type(key))) is not None:
        return kind, key
    if type(key) is tuple and all(map(_PLAIN_KINDS.__contains__, map(type, key))):
        return "tuple", key
    kind = kind_of(key)
    return kind, decode(kind, encode(key))


def encode(key: Key) -> bytes:
    if isinstance(key, str):
        return key.encode("utf-8", "surrogatepass")
    if key is None:
        return _NONE
    kind_of(key)  # Refuses other types.
    if isinstance(key, bytes):
        return _NONE + key if key.startswith(_NONE) else bytes(key)
    if isinstance(key, tuple):
        return b"".join(map(_encode_member, key))
    value = int(key)
    size = max(8, (value if value >= 0 else ~value).bit_length() // 8 + 1)
    return value.to_bytes(size, "little", signed=True)


def _encode_member(key: Key) -> bytes:
    data = encode(key)
    return (len(data) << 8 | KINDS.index(kind_of(key))).to_bytes(5, "little") + data


def decode(kind: str, data: bytes) -> Key:
    if data == _NONE:
        return None
    if kind == "str":
        return data.decode("utf-8", "surrogatepass")
    if kind == "bytes":
        return data.removeprefix(_NONE)
    if kind == "int":
        return int.from_bytes(data, "little", signed=True)
    members, at = [], 0
    while at < len(data):
        end = at + 5 + int.from_bytes(data[at + 1 : at + 5], "little")
        members.append(decode(KINDS[data[at]], data[at + 5 : end]))
        at = end
    return tuple(members)


def sort_key(key: Key) -> tuple[int, object]:
    """Orders keys of any kinds, None first."""
    value = tuple(map(sort_key, key)) if isinstance(key, tuple) else key
    return KINDS.index(kind_of(key)), value


def key_column(keys: Sequence[Key] | Array | pa.Array) -> tuple[str, Strings]:
    """The kind and the bytes of a list or tuple of keys, or of an Arrow or NumPy array."""
    if isinstance(keys, pa.Array):
        return _from_arrow(keys)
    if not isinstance(keys, np.ndarray):
        return _from_sequence(keys)
    if keys.ndim != 1:
        raise TypeError("an array of keys must have one dimension")
    plain_ints = keys.dtype.kind in "iu" and not np.ma.is_masked(keys)
    if plain_ints and (keys.dtype.kind == "i" or keys.max(initial=0) < 2**63):
        edges = np.arange(0, 8 * len(keys) + 1, 8)
        return "int", Strings(as_bytes(np.ascontiguousarray(keys, "<i8")), edges[:-1], edges[1:])
    return _from_sequence(keys.tolist())


def _from_sequence(keys: Sequence[Key]) -> tuple[str, Strings]:
    try:
        text = split(as_bytes(encode("\0".join(cast(Sequence[str], keys)))), 0)
        if len(text) == len(keys):
            return "str", text
    except TypeError:
        if set(map(type, keys)) == {int} and (array := np.array(keys)).dtype.kind == "i":
            return key_column(array)
    kind = ""
    for example in {type(key): key for key in keys}.values():
        kind = common_kind(kind, kind_of(example))
    return kind, Strings.of([encode(key) for key in keys])


def _from_arrow(keys: pa.Array) -> tuple[str, Strings]:
    if pa.types.is_dictionary(keys.type):
        keys = keys.dictionary_decode()
    if keys.null_count == len(keys):
        return "", Strings.of([_NONE] * len(keys))
    if keys.type in (pa.string(), pa.large_string(), pa.string_view()):
        return "str", Strings.from_arrow(keys, _NONE)
    if pa.types.is_integer(keys.type) and not keys.null_count:
        return key_column(keys.to_numpy())
    if keys.type in (pa.binary(), pa.large_binary(), pa.binary_view()):
        import pyarrow.compute as pc

        keys = keys.cast(pa.large_binary())
        if not pc.any(pc.starts_with(keys, _NONE)).as_py():
            return "bytes", Strings.from_arrow(keys, _NONE)
    values = keys.to_pylist()
    if pa.types.is_struct(keys.type):
        values = [value and tuple(value.values()) for value in values]
    return _from_sequence(values)
