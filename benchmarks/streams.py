"""The local streaming job: how soon it reports, how fast it reads, and what checkpoints cost."""

import resource
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.support import COMMAND, Live, events, json_lines, seconds_of

from .cases import ours
from .data import Dataset
from .measure import heading, process, row, runs_in_turn


def steady_rate(live, total):
    """Rows a second from the first report to the one that completes the total."""
    live.wait_for(live.counted, 600)
    begun, first = time.perf_counter(), live.counted()
    live.wait_for(lambda: live.counted() == total, 600)
    return (total - first) / (time.perf_counter() - begun)


def latencies(seconds=15):
    with Live("-", "--follow", "--format=jsonl", "--key=k", "--time=t", "--window=1s") as live:
        found, end = [], time.time() + seconds
        while time.time() < end:
            live.write(f'{{"k": "a", "t": {time.time():.3f}}}\n' * 100)
            time.sleep(0.01)
            found += [
                time.time() - seconds_of(it["window_end"]) for it in live.reports[len(found) :]
            ]
    return found[4:]  # The first windows closed during start-up.


def rates(data, flags, tries=3):
    """The median without a checkpoint and with one, taking turns."""
    found, job = [], [it for it in ours(data, flags, 10)[2:] if it != "--report=jsonl"]
    for _ in range(tries):
        with tempfile.TemporaryDirectory() as state:
            for more in [], ["--state", state]:
                data.read_through()
                with Live(*job, "--follow", "--early=100ms", *more) as live:
                    found.append(steady_rate(live, data.rows))
    return statistics.median(found[::2]), statistics.median(found[1::2])


def many_files():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    heading("Many files", "Files", "Rows in each", "All read, s", "A new one seen, s", "Peak MB")
    for files, rows in (1000, 10), (10_000, 10), (10_000, 2000), (500, 2000), (500, 200_000):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as state:
            body = "".join(f"{number % 5000:09}\n" for number in range(rows - 1))
            for number in range(files):
                Path(folder, f"{number}.txt").write_text(f"file {number}\n{body}")
            begun, flags = time.perf_counter(), ["--follow", "--early=100ms", "--state", state]
            with Live(folder, *flags, preexec_fn=limit) as live:
                live.wait_for(lambda: live.counted() == files * rows, 600)  # noqa: B023
                seconds, delays = time.perf_counter() - begun, []
                for more in range(1, 6):
                    time.sleep(1.3)
                    begun = time.perf_counter()
                    Path(folder, f"new {more}.txt").write_text(f"new {more}\n")
                    live.wait_for(lambda: live.counted() == files * rows + more)  # noqa: B023
                    delays.append(time.perf_counter() - begun)
                status = Path(f"/proc/{live.process.pid}/status").read_text()
            peak = int(status.partition("VmHWM:")[2].split()[0]) // 1024
            row(f"{files:,}", f"{rows:,}", seconds, max(delays), peak)


def sliding_cpu():
    """The CPU time of a batch job and of a stream, on 200 rows that are each in 300 windows."""
    text, seconds = json_lines(events(1, 200, seconds=200)).encode(), []
    job = [COMMAND, "top", "-", "--format=jsonl", "--key=key", "--time=time", "--window=300s"]
    for more in [], ["--follow"]:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        process([*job, "--every=1s", *more], 3, input=text)
        seconds.append((sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / 3)
    return seconds


def main():
    heading("Streams", "What", "Stream", "Batch", "Ratio")
    found = latencies()
    delays = f"median {statistics.median(found):.2f}, worst {max(found):.2f}"
    row("seconds from a window's end to its report, with 1 s of `--max_delay`", delays, "", "")
    batch, stream = sliding_cpu()
    row("CPU seconds, 200 rows with `--window 300s --every 1s`", stream, batch, stream / batch)
    heading("A backlog, M rows/s", "Input", "Batch", "Followed", "With checkpoints", "Ratio")
    for data, flags in [
        (Dataset("lines", 200_000_000), ""),
        (Dataset("csv", 40_000_000), "--time time --window 1m"),
    ]:
        (batch,) = runs_in_turn(data, partial(ours, flags=flags, n=10))
        plain, kept = (it / 1e6 for it in rates(data, flags))
        row(f"{data.form} {flags}", batch.rate, plain, kept, plain / batch.rate)
    many_files()
