"""What start-up, bad rows and size cost."""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from tests.support import COMMAND, ROOT

from .cases import ours
from .command import checked_recall
from .data import Dataset
from .measure import heading, process, row, runs_in_turn

_EMPTY_BEAM = """
import apache_beam as beam
with beam.Pipeline("FnApiRunner") as pipeline:
    pipeline | beam.Create([])
"""


def start_up():
    heading("Start-up", "What", "Seconds")
    tiny = [COMMAND, "top", ROOT / "examples/access.log", "--key=path", "--window=1m"]
    row("`--help`", process([COMMAND, "top", "--help"]).seconds)
    row("an empty Beam pipeline", process([sys.executable, "-c", _EMPTY_BEAM], 5).seconds)
    row("a tiny job", process(tiny, 5).seconds)
    with tempfile.TemporaryDirectory() as cache:
        first = process(tiny, 1, env={**os.environ, "NUMBA_CACHE_DIR": cache})
        row("its first run ever", first.seconds)


def bad_rows():
    heading("Bad rows, whole process", "Job", "Without, s", "With, s")
    for form in "lines", "csv", "jsonl", "log":
        clean = Dataset(form, 5_000_000)
        seconds = (process(ours(it)).seconds for it in (clean, replace(clean, bad_every=10_000)))
        row(f"one in 10,000, {form}", *seconds)
    with tempfile.TemporaryDirectory() as folder:
        (bad := Path(folder, "bad.jsonl")).write_text('{"key": 1}\n' + "{broken\n" * 2_000_000)
        job = [COMMAND, "top", bad, "--key=key", "--max_rejected=1"]
        plain, run = process(job), process([*job, "--rejects", f"{folder}/rejects.jsonl"])
        row(f"`--rejects`, 2M of them, in {run.megabytes:.0f} MB", plain.seconds, run.seconds)


def scaling():
    heading("Peak MB for ten times the rows", "Input", "A tenth", "All")
    for data in [
        Dataset("lines", 200_000_000),
        Dataset("csv", 40_000_000),
        Dataset("parquet", 50_000_000),
        Dataset("avro", 20_000_000),
    ]:
        ((_, small, large),) = runs_in_turn(data, ours)
        checked_recall(data, large.output)
        row(f"{data.form}, {data.rows:,}", round(small.megabytes), round(large.megabytes))


def main(only=""):
    for part in start_up, bad_rows, scaling:
        if only in part.__name__:
            part()
