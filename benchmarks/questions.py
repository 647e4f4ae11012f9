"""Expressions, rankings, prefixes and logs: millions of rows a second, past start-up."""

import json

import numpy as np
import pyarrow.compute as pc

from tests.support import COMMAND

from .cases import peer
from .command import checked_recall
from .data import Dataset, exact_counts, vocabulary
from .measure import heading, row, runs_in_turn

CSV = Dataset("csv", 40_000_000)
PATHS = Dataset("lines", 30_000_000, keys="long")
ADDRESSES = Dataset("lines", 50_000_000, skew=0.7)
_COMBINED = (
    '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
    '"$http_referer" "$http_user_agent"'
)
# Ours, ClickHouse's and DuckDB's, and the same in Python for the check.
_COMPUTED = {
    "`upper`": (PATHS, "upper(line)", "upperUTF8(key)", "upper(key)", str.upper),
    "`split_part`": (
        PATHS,
        "split_part(line, '/', 3)",
        "splitByChar('/', key)[3]",
        "split_part(key, '/', 3)",
        lambda key: key.split("/")[2],
    ),
    "`regexp_extract`": (
        PATHS,
        r"regexp_extract(line, 'item-(\d+)', 1)",
        "extract(key, 'item-([0-9]+)')",
        r"regexp_extract(key, 'item-(\d+)', 1)",
        lambda key: key.split("/")[4].removeprefix("item-"),
    ),
    "`subnet`": (
        CSV,
        "subnet(key, 24)",
        "bitShiftRight(IPv4StringToNum(key), 8)",
        r"regexp_extract(key, '^\d+\.\d+\.\d+')",
        lambda key: key.rpartition(".")[0] + ".0/24",
    ),
    "`bytes // 100`": (CSV, "bytes // 100", "intDiv(bytes, 100)", "bytes // 100", None),
}
_FORMATS = {
    "`--log_format`": ("log", f"--log_format={_COMBINED}"),
    "`syslog`": ("syslog", "--format=syslog", "--key=host"),
    "`logfmt`": ("logfmt", "--format=logfmt", "--key=key"),
    "`w3c`": ("w3c", "--format=w3c"),
    "`fields`": ("fields", "--format=fields", "--key=f4"),
    "a JSON array": ("json", "--key=key"),
}


def ours(*flags):
    return lambda data: [COMMAND, "top", data.path, "--report=jsonl", *flags]


def rates_in_turn(data, *commands):
    return [(it.rate, it.large.output) for it in runs_in_turn(data, *commands)]


def check_computed(data, output, compute):
    report, totals = json.loads(output), {}
    counts = exact_counts(data).tolist()
    for key, count in zip(vocabulary(data.keys).to_pylist(), counts, strict=True):
        totals[compute(key)] = totals.get(compute(key), 0) + count
    for item in report["items"]:
        assert item["lower"] <= totals.pop(item["key"]) <= item["upper"]
    assert max(totals.values(), default=0) <= report["unlisted_at_most"]


def check_prefixes(data, output):
    items, counts = json.loads(output)["items"], exact_counts(data)
    assert items
    for item in items:
        address, _, bits = item["key"].partition("/")
        start = ".".join(address.split(".")[: int(bits or 32) // 8]) + "."
        under = pc.starts_with(pc.binary_join_element_wise(vocabulary("short"), "", "."), start)
        assert item["lower"] <= counts[np.asarray(under)].sum() <= item["upper"]


def computed_keys():
    heading("A computed key", "Key", "heavyhitters", "ClickHouse", "DuckDB", "Ratio")
    for name, (data, key, clickhouse, duckdb, compute) in _COMPUTED.items():
        (rate, output), *peers = rates_in_turn(
            data,
            ours("-n100", f"--key={key}"),
            peer("ClickHouse", f"SELECT topK(100)({clickhouse}) FROM {{}}"),
            peer("DuckDB", f"SELECT approx_top_k({duckdb}, 100) FROM {{}}"),
        )
        if compute:
            check_computed(data, output, compute)
        row(name, rate, *(it for it, _ in peers), f"{rate / max(it for it, _ in peers):.1f}x")


def rankings():
    heading("Several rankings", "Input", "One", "Three", "Times the cost")
    jobs = {
        "access log": (Dataset("log", 20_000_000), "client", "path", "user"),
        "CSV": (CSV, "key", "user", "bytes"),
    }
    for name, (data, *keys) in jobs.items():
        flags = ["-n100", *(f"--key={key}" for key in keys)]
        (one, _), (three, output) = rates_in_turn(data, ours(*flags[:2]), ours(*flags))
        assert checked_recall(data, output) == 1
        row(name, one, three, one / three)


def prefixes():
    heading("Prefixes", "Input", "`--prefixes ip`", "ClickHouse's four `topK`", "Ratio")
    levels = ", ".join(f"topK(100)(bitShiftRight(ip, {bits}))" for bits in (0, 8, 16, 24))
    query = f"SELECT {levels} FROM (SELECT IPv4StringToNum(key) AS ip FROM {{}})"
    for name, data in ("lines", Dataset("lines", 100_000_000)), ("lines, flat", ADDRESSES):
        (rate, output), (theirs, _) = rates_in_turn(
            data, ours("--prefixes=ip", "--threshold=0.4%"), peer("ClickHouse", query)
        )
        check_prefixes(data, output)
        row(name, rate, theirs, f"{rate / theirs:.1f}x")


def formats():
    heading("Formats", "Format", "Bytes a row", "All time", "One-hour windows")
    for name, (form, *flags) in _FORMATS.items():
        data = Dataset(form, 20_000_000)
        time = {"logfmt": ["--time=time"], "json": ["--time=time"], "fields": ["--time=f2"]}
        (rate, output), (timed, _) = rates_in_turn(
            data, ours("-n100", *flags), ours(*flags, "--window=1h", *time.get(form, ()))
        )
        assert checked_recall(data, output) == 1
        row(name, data.path.stat().st_size // data.rows, rate, timed)


def main(only=""):
    for part in computed_keys, rankings, prefixes, formats:
        if only in part.__name__:
            part()
