"""Timing, and the table that results are printed in."""

import ctypes
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

REPEATS = int(os.environ.get("REPEATS", 3))
RATIOS = {}  # Name to (ours over the best peer, the goal), for the chart.
_LONG_SECONDS = 15  # Noise matters little in a run this long.

# A small parent, because a child's peak memory starts from its parent's.
_TIMER = """
import os, subprocess, sys, time
begun = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(time.perf_counter() - begun, usage.ru_maxrss / 1024, status, file=sys.stderr)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def process(command, repeats=REPEATS, **options):
    """The quickest of several runs."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryFile() as output:
            timed = [sys.executable, "-S", "-c", _TIMER, *map(str, command)]
            errors = subprocess.run(timed, stdout=output, stderr=subprocess.PIPE, **options).stderr
            seconds, megabytes, status = map(float, errors.splitlines()[-1].split())
            assert not status, errors.decode()[-2000:]
            output.seek(0)
            runs.append(Run(seconds, megabytes, output.read()))
        if seconds > _LONG_SECONDS:
            break
    return min(runs)


class Runs(NamedTuple):
    """One command on an input and on a tenth of it, which parts start-up from the rest."""

    rows: int
    small: Run
    large: Run

    @property
    def rate(self):
        """In millions of rows a second."""
        return 0.9 * self.rows / (self.large.seconds - self.small.seconds) / 1e6

    @property
    def start_up(self):
        return self.large.seconds - self.rows / 1e6 / self.rate


def runs_in_turn(data, *commands):
    """Each command is a function of the input. Taking turns shares out the machine's noise."""
    runs = defaultdict(list)
    for turn in range(REPEATS):
        for size in data.tenth, data:
            for number, command in enumerate(commands):
                if not turn or runs[number, size][0].seconds < _LONG_SECONDS:
                    size.read_through()
                    runs[number, size].append(process(command(size), 1))
    numbers = range(len(commands))
    return [Runs(data.rows, min(runs[it, data.tenth]), min(runs[it, data])) for it in numbers]


class Timed(NamedTuple):
    seconds: float
    result: object


def in_turn(calls, repeats=5):
    """Each call's quickest time and its result. A call may time itself, and give a `Timed`."""
    best = {}
    for _ in range(repeats):
        for name, call in calls.items():
            begun = time.perf_counter()
            result = call()
            now = (
                result if isinstance(result, Timed) else Timed(time.perf_counter() - begun, result)
            )
            best[name] = now._replace(seconds=min(now.seconds, best.get(name, now).seconds))
    return best


def by_peer(*arguments):
    """One call in `peers`, on Arrow's keys: its `Timed`, and what it adds to the peak in MB."""
    root = Path(__file__).parents[1]
    command = [root / ".venv-peers/bin/python", "-m", "benchmarks.peers"]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps(arguments), cwd=root))


def peak_growth(call):
    """The megabytes that it adds to this process's peak, and its result."""

    def kilobytes(field):
        return int(Path("/proc/self/status").read_text().partition(field)[2].split()[0])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before, result = kilobytes("VmRSS:"), call()
    return (kilobytes("VmHWM:") - before) / 1024, result


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(
        "|",
        " | ".join(f"{it:,.2f}" if isinstance(it, float) else str(it) for it in cells),
        "|",
        flush=True,
    )
