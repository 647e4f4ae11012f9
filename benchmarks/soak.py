"""Ten minutes of an open pipe at full rate, in one-minute windows that go by at that pace."""

import json
import subprocess
import tempfile
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

from tests.support import COMMAND

from .data import START, text, vocabulary, zipf
from .measure import heading, row

_ROWS = 500_000  # In each window.
_STAMP = b"YYYY-MM-DDThh:mm"


def _megabytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 2**20


def main(minutes="10"):
    keys = vocabulary("short").take(zipf(_ROWS, 1.1))
    window = "".join(text(_STAMP.decode(), ",", keys, "\n").to_pylist()).encode()
    flags = "top - --follow --format=csv --columns=t,k --key=k --time=t --window=1m --report=jsonl"
    with tempfile.TemporaryFile() as output:
        job = subprocess.Popen([COMMAND, *flags.split()], stdin=subprocess.PIPE, stdout=output)
        done, sent = threading.Event(), []

        def feed():
            while not done.is_set():
                when = datetime.fromtimestamp(START + 60 * len(sent), UTC)
                sent.append(
                    job.stdin.write(window.replace(_STAMP, f"{when:%Y-%m-%dT%H:%M}".encode()))
                )
            job.stdin.close()

        threading.Thread(target=feed).start()
        peaks = [
            max(time.sleep(1) or _megabytes(job) for _ in range(60)) for _ in range(int(minutes))
        ]
        done.set()
        assert job.wait() == 0
        output.seek(0)
        totals = {it["window_start"]: it["total"] for it in map(json.loads, output)}
    assert list(totals.values()) == [_ROWS] * len(sent)
    heading("Soak", "Windows", "Rows", "Peak MB in each minute", "Growth after the first")
    growth = f"{max(peaks) / peaks[0] - 1:.1%}"
    row(f"{len(sent):,}", f"{len(sent) * _ROWS:,}", " ".join(f"{it:.0f}" for it in peaks), growth)
