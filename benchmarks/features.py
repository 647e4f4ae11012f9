"""Each feature through each interface, on a small and a large input unlike the other parts'."""

import contextlib
import io
import json
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import apache_beam as beam

from heavyhitters.pipelines import HeavyHitters, Read, WriteReports, top
from tests.support import COMMAND

from .data import Dataset
from .measure import heading, in_turn, process, row

LARGE = Dataset("jsonl", 5_000_000, skew=0.9, hours=48)
SMALL = replace(LARGE, rows=5000)
_HOURS = {"time": "time", "window": "1h"}
FEATURES = {
    "plain": {},
    "`--where`": {"where": "bytes > 25000 AND key LIKE '1%'"},
    "`--weight`, signed": {"weight": "bytes - 1000"},
    "`--by`, 1,000 groups": {"by": "user % 1000"},
    "two fields": {"key": "key,user"},
    "an expression": {"key": "regexp_extract(key, '^[0-9]+')"},
    "`--threshold`": {"threshold": "0.01%"},
    "`--prefixes`": {"prefixes": "ip"},
    "`--exact`": {"exact": True, "capacity": 100},
    "`--window`": _HOURS,
    "local days": {"time": "time", "window": "1d", "timezone": "Europe/Berlin"},
    "`--every`": {**_HOURS, "every": "5m"},
    "`--session_gap`": {"time": "time", "session_gap": "10m", "by": "user % 100"},
    "`--changes`": {**_HOURS, "changes": True},
    "`--save`": {**_HOURS, "save": "saved"},
    "the page": {**_HOURS, "output": "report.html"},
}


def by_command(path, keywords):
    flags = (f"--{name}" if it is True else f"--{name}={it}" for name, it in keywords.items())
    process([COMMAND, "top", path, *flags], 1)


def by_top(path, keywords):
    top(path, **keywords)


def by_transforms(path, keywords):
    reading = {name: it for name, it in keywords.items() if name == "timezone"}
    counting = {name: it for name, it in keywords.items() if name not in ("output", *reading)}
    with beam.Pipeline("FnApiRunner") as pipeline:
        reports = pipeline | Read(path, **reading) | HeavyHitters(**counting)
        _ = reports | WriteReports(keywords["output"])


def _written(interface, data, keywords):
    shutil.rmtree("saved", ignore_errors=True)
    interface(data.path, keywords)
    report = Path(keywords["output"])
    return report.suffix == ".html" or [json.loads(it)["total"] for it in report.open("rb")]


def main(only=""):
    """The command's times are of its whole process, and the others' of a process that is warm."""
    interfaces = {"Command": by_command, "`top()`": by_top, "Transforms": by_transforms}
    heading(f"Seconds for {SMALL.rows:,} and {LARGE.rows:,} rows", "Feature", *interfaces)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, given in (it for it in FEATURES.items() if only in it[0]):
            keywords, seconds = {"key": "key", "output": "report.jsonl", **given}, []
            for data in SMALL, LARGE:
                data.read_through()
                calls = {it: partial(_written, it, data, keywords) for it in interfaces.values()}
                with contextlib.redirect_stderr(io.StringIO()):
                    found = in_turn(calls, 2).values()
                assert len({str(totals) for _, totals in found}) == 1
                seconds.append([it for it, _ in found])
            row(
                name, *(f"{small:.2f} / {large:.1f}" for small, large in zip(*seconds, strict=True))
            )
