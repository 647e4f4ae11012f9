"""Seeded inputs, written once, and the exact counts that answers are checked against."""

import gzip
import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

FOLDER = Path(__file__).parents[1] / ".cache/bench"
START = 1_767_225_600  # 2026-01-01
UNIVERSE = 1_000_000
GROUPS = 100_000
PIECE = 1_000_000


@cache
def vocabulary(kind):
    numbers = np.random.default_rng(0).choice(2**32, UNIVERSE, replace=False)
    if kind == "int":
        return pa.array(numbers)
    if kind == "short":
        return text(*[it for shift in (24, 16, 8, 0) for it in (".", numbers >> shift & 255)][1:])
    return text("/catalogue/section-", numbers % 97, "/products/item-", numbers, "/details.html")


def text(*parts):
    """Joins columns and constants, row by row."""
    parts = [it if isinstance(it, str) else pc.cast(it, pa.string()) for it in parts]
    return pc.binary_join_element_wise(*parts, "")


@cache
def _shares(skew, universe):
    shares = np.cumsum(np.arange(1, universe + 1) ** -skew)
    return shares / shares[-1]


def zipf(rows, skew, seed=0, universe=UNIVERSE):
    rng = np.random.default_rng([seed, 1])
    return rng.permutation(np.searchsorted(_shares(skew, universe), np.sort(rng.random(rows))))


@dataclass(frozen=True)
class Dataset:
    """Rows of time, key, bytes and user. Time covers `hours`, in order."""

    form: str
    rows: int
    skew: float = 1.1
    keys: str = "short"
    hours: int = 6
    files: int = 1
    bad_every: int = 0
    universe: int = UNIVERSE

    def pieces(self):
        for at in range(0, self.rows, PIECE):
            size, rng = min(PIECE, self.rows - at), np.random.default_rng([at, 2])
            ids = zipf(size, self.skew, at, self.universe)
            yield {
                "key": ids,
                "time": START + (at + np.arange(size)) * (self.hours * 3600) // self.rows,
                "bytes": rng.integers(100, 50_000, size),
                "user": rng.integers(0, GROUPS, size),
            }

    @property
    def path(self):
        name = "-".join(str(it) for it in list(vars(self).values())[1:])
        path = FOLDER / f"{name}.{'txt' if self.form == 'lines' else self.form}"
        if not path.exists():
            FOLDER.mkdir(parents=True, exist_ok=True)
            draft = path.with_name(f"draft-{path.name}")
            self._write(draft)
            draft.rename(path)
            os.sync()  # Or writing it back would slow the first run.
        return path

    def read_through(self):
        """So that no tool is the one to fetch it from the disk."""
        for path in self.path.iterdir() if self.files > 1 else [self.path]:
            with path.open("rb", buffering=0) as file:
                while file.read(1 << 20):
                    pass

    @property
    def tenth(self):
        return replace(self, rows=self.rows // 10, files=max(self.files // 10, 1))

    def _write(self, path):
        tables = map(self._table, self.pieces())
        if self.form == "parquet":
            first = next(tables)
            with pq.ParquetWriter(path, first.schema) as writer:
                writer.write_table(first)
                for table in tables:
                    writer.write_table(table)
        elif self.form == "avro":
            kinds = {"time": "long", "key": "string", "bytes": "long", "user": "long"}
            fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
            rows = (row for it in tables for row in it.to_pylist())
            with path.open("wb") as file:
                fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, rows)
        elif self.form == "log.gz":
            with gzip.open(path, "wb", 6) as file:
                file.writelines(map(replace(self, form="log")._bytes, tables))
        elif self.files == 1:
            with path.open("wb") as file:
                file.write(self._header)
                for table in tables:
                    file.write(self._bytes(table))
                if self.form == "json":
                    file.seek(-len(",\n"), os.SEEK_CUR)
                    file.write(b"]\n")
        else:
            path.mkdir()
            size = self.rows // self.files
            parts = (it.slice(at, size) for it in tables for at in range(0, len(it), size))
            for number, part in enumerate(parts):
                (path / f"{number}.{self.form}").write_bytes(self._header + self._bytes(part))

    @property
    def _header(self):
        headers = {
            "csv": b"time,key,bytes,user\n",
            "w3c": b"#Fields: date time c-ip sc-bytes cs-method cs-uri-stem cs(User-Agent)\n",
            "json": b"[",
        }
        return headers.get(self.form, b"")

    def _table(self, piece):
        keys = vocabulary(self.keys).take(piece["key"])
        return pa.table(
            {"time": piece["time"], "key": keys, "bytes": piece["bytes"], "user": piece["user"]}
        )

    def _bytes(self, table):
        time, key, size, user = (it.combine_chunks() for it in table.columns)
        seconds = pc.dictionary_encode(time)
        spellings = {"log": "%d/%b/%Y:%T +0000", "syslog": "%b %e %T", "w3c": "%F\t%T"}
        spelling = spellings.get(self.form, "%FT%TZ")
        time = pc.strftime(seconds.dictionary.cast(pa.timestamp("s")), spelling).take(
            seconds.indices
        )
        request = ' "GET /index.html?page=2 HTTP/1.1" 200 '
        browser = ' "https://example.com/" "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0"'
        as_object = ['{"time":"', time, '","key":"', key, '","bytes":', size, ',"user":', user, "}"]
        parts = {
            "lines": [key],
            "csv": [time, ",", key, ",", size, ",", user],
            "jsonl": as_object,
            "json": [*as_object, ","],
            "syslog": [time, " ", key, " sshd[", user, "]: Failed password for root, port ", size],
            "logfmt": ["time=", time, ' level=info msg="request done" key=', key, " bytes=", size],
            "w3c": [time, "\t", key, "\t", size, "\tGET\t/index.html\tMozilla/5.0%20(X11)"],
            "fields": ["https ", time, " app/lb ", key, " 0.001 200 ", size, request, browser],
            "log": [key, " - ", user, " [", time, "]", request, size, browser],
        }[self.form]
        lines = text(*parts, "\n")
        if self.bad_every:
            bad = np.arange(len(lines)) % self.bad_every == self.bad_every - 1
            broken = pc.binary_join_element_wise(
                pa.scalar(b"{\xff,,,,\n"), lines.cast(pa.binary()), b""
            )
            lines = pc.if_else(bad, broken, lines.cast(pa.binary()))
        return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes()


@cache
def exact_counts(data, weighted=False, minutes=None):
    """By key number, of all rows or of the first so many minutes."""
    counts = np.zeros(UNIVERSE, np.int64)
    for piece in data.pieces():
        chosen = slice(None)
        if minutes and not (chosen := piece["time"] < START + 60 * minutes).any():
            break
        weights = piece["bytes"][chosen] if weighted else None
        counts += np.bincount(piece["key"][chosen], weights, UNIVERSE).astype(np.int64)
    return counts


@cache
def keys_by_user(data, users):
    """The key numbers in the rows of each of the first so many users."""
    parts = [np.array([it["user"], it["key"]])[:, it["user"] < users] for it in data.pieces()]
    user, key = np.concatenate(parts, axis=1)
    return [key[user == number] for number in range(users)]


def numbers_of(keys, kind):
    return pc.index_in(pa.array(keys, pa.string()), vocabulary(kind).cast(pa.string())).to_numpy()


def recall(listed, counts, n):
    """The share of a true top n that was listed. Any of several tied keys will do."""
    n = min(n, np.count_nonzero(counts))
    return np.count_nonzero(counts[listed[:n]] >= np.sort(counts)[-n]) / n


def check_bounds(items, numbers, counts, ceiling):
    for item, true in zip(items, counts[numbers], strict=True):
        assert item["lower"] <= true <= item["upper"], (item, true)
    assert np.delete(counts, numbers).max() <= ceiling
