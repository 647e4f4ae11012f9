"""Kafka beside a bare consumer, and Flink beside Beam's own counting. `make bench-cluster`."""

import sys
import tempfile
import time
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from tests.cluster.services import Flink, Kafka
from tests.support import Live

from .cases import ours
from .command import checked_recall
from .data import Dataset, vocabulary, zipf
from .measure import heading, process, row
from .streams import steady_rate

_BEAM_COUNT = """
import sys, apache_beam as beam
with beam.Pipeline(argv=sys.argv[2:]) as pipeline:
    counts = pipeline | beam.io.ReadFromText(sys.argv[1]) | beam.combiners.Count.PerElement()
    counts | beam.combiners.Top.Of(100, key=lambda pair: pair[1]) | beam.Map(print)
"""


def beam_count(data, *flags):
    return [sys.executable, "-c", _BEAM_COUNT, data.path, *flags]


_MESSAGES = 12_000_000


def bare_rate(broker):
    """With the product's batch size and fetch settings."""
    settings = {"fetch.queue.backoff.ms": 5, "queued.max.messages.kbytes": 16_384}
    consumer = Consumer(
        {
            "bootstrap.servers": broker.address,
            "group.id": "bare",
            "enable.auto.commit": False,
            **settings,
        }
    )
    consumer.assign([TopicPartition("bench", it, OFFSET_BEGINNING) for it in range(4)])
    first = count = len(consumer.consume(500, 30))
    begun = time.perf_counter()
    while count < _MESSAGES:
        count += len(consumer.consume(500, 0.05))
    rate = (count - first) / (time.perf_counter() - begun)
    consumer.close()
    return rate


def kafka(folder):
    heading("Kafka, M messages/s", "Job", "Ours", "Bare consumer", "Ratio")
    with Kafka(folder) as broker:
        address, keys = broker.create("bench", 4), vocabulary("short").take(zipf(_MESSAGES, 1.1))
        bodies = (
            f'{{"client": "{key}", "status": 200, "bytes": 5120}}' for key in keys.to_pylist()
        )
        broker.send("bench", ((i // 1000 % 4, body, 0) for i, body in enumerate(bodies)))
        job = [address, "--format=jsonl", "--key=client", "--early=100ms"]
        jobs = {"JSON, running total": job, "JSON, windows by message time": [*job, "--window=1m"]}
        rates = {name: [] for name in ("bare", *jobs)}
        for _ in range(3):
            rates["bare"].append(bare_rate(broker))
            for name, flags in jobs.items():
                with Live(*flags) as live:
                    rates[name].append(steady_rate(live, _MESSAGES))
        bare = max(rates["bare"])
        for name in jobs:
            row(name, max(rates[name]) / 1e6, bare / 1e6, max(rates[name]) / bare)


def flink(folder):
    heading(
        "Flink, parallelism 2", "Job", "Rows", "Job, s", "M rows/s", "Shuffled MB", "Of the input"
    )
    large, small = Dataset("lines", 200_000_000), Dataset("lines", 10_000_000)
    with Flink(folder) as cluster:
        process([*ours(small), *cluster.flags], 1)  # Warms the cluster and compiles the kernels.
        for name, data, command in [
            ("heavyhitters", large, [*ours(large), *cluster.flags]),
            ("Count-and-Top", small, beam_count(small, *cluster.flags)),
        ]:
            run = process([*command, f"--job_name={name}"], 1)
            if data is large:
                checked_recall(data, run.output)
            job = cluster.job(name)
            shuffled = sum(it["metrics"]["write-bytes"] for it in job["vertices"])
            seconds, share = job["duration"] / 1000, shuffled / data.path.stat().st_size
            row(
                name,
                f"{data.rows:,}",
                seconds,
                data.rows / seconds / 1e6,
                shuffled / 1e6,
                f"{share:.2%}",
            )


if __name__ == "__main__":
    for part in (kafka, flink):
        if "".join(sys.argv[1:]) in part.__name__:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
