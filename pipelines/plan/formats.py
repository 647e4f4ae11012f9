"""The input formats: which files have each, and what it counts by default."""

import re
from functools import lru_cache
from typing import NamedTuple


class Format(NamedTuple):
    suffixes: tuple[str, ...] = ()
    key: str | None = None  # The defaults of --key and --time.
    time: str | None = None
    magic: bytes | None = None  # How a binary format's files begin.


FORMATS = {
    "lines": Format(key="line"),
    "words": Format(key="word"),
    "log": Format((".log", "_log"), key="client", time="time"),
    "syslog": Format(key="program", time="time"),
    "logfmt": Format(),
    "w3c": Format(key="client", time="timestamp"),
    "fields": Format(),
    "csv": Format((".csv", ".tsv", ".psv", ".tab")),
    "jsonl": Format((".jsonl", ".ndjson", ".json")),
    "parquet": Format((".parquet", ".pq"), magic=b"PAR1\x15"),
    "avro": Format((".avro",), magic=b"Obj\x01"),
}

_BY_MAGIC = {it.magic: name for name, it in FORMATS.items() if it.magic}
_ADDED = re.compile(r"(\.(gz|gzip|bz2|xz|zst|zstd|old)|-\d+-of-\d+|[._-]\d*)\Z")
_LONGEST_ENDING = 40


def base_name(path: str) -> str:
    """The file's name without what compression, rotation and sharding add to it."""
    name = path.rpartition("/")[2].lower()
    while found := _ADDED.search(name[-_LONGEST_ENDING:]):
        name = name.removesuffix(found[0])
    return name


def format_of(path: str, head: bytes) -> str:
    for magic, name in _BY_MAGIC.items():
        if head.startswith(magic):
            return name
    return _format_by_name(path)


@lru_cache(maxsize=8)
def _format_by_name(path: str) -> str:
    name = base_name(path)
    return next((found for found, it in FORMATS.items() if name.endswith(it.suffixes)), "lines")


def is_binary(name: str | None) -> bool:
    return name in FORMATS and FORMATS[name].magic is not None
