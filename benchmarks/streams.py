"""The local streaming job: how soon it reports, and how fast it follows a file."""

import statistics
import time

from tests.support import Live, seconds_of

from .command import ours
from .data import Dataset
from .measure import heading, process, row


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


def main():
    heading("Streams", "What", "Stream", "Batch", "Ratio")
    found = latencies()
    delays = f"median {statistics.median(found):.2f}, worst {max(found):.2f}"
    row("seconds from a window's end to its report, with 1 s of `--max_delay`", delays, "", "")
    for large, flags in [
        (Dataset("lines", 200_000_000), ""),
        (Dataset("csv", 40_000_000), "--time time --window 1m"),
    ]:
        small = Dataset(large.form, large.rows // 10)
        before, after = (process(ours(data, flags, 10)).seconds for data in (small, large))
        batch, rates = (large.rows - small.rows) / (after - before), []
        for _ in range(3):
            with Live(*ours(large, flags, 10)[2:], "--follow", "--early=100ms") as live:
                rates.append(steady_rate(live, large.rows))
        row(f"M rows/s, {large.form} {flags}", max(rates) / 1e6, batch / 1e6, max(rates) / batch)
