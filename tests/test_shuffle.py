import json
from collections import Counter

import apache_beam as beam
import pytest

from heavyhitters.pipelines import HeavyHitters, Read, WriteReports


@pytest.mark.parametrize(
    "flag",
    [
        "--direct_running_mode=multi_threading",
        "--direct_running_mode=multi_processing",
        "--direct_runner_bundle_repeat=2",
    ],
)
def test_summaries_cross_the_shuffle_however_the_local_runner_works(flag, tmp_path):
    keys = [f"k{number * number % 13}" for number in range(200_000)]
    (tmp_path / "keys.txt").write_text("\n".join(keys))
    with beam.Pipeline("FnApiRunner", argv=[flag, "--direct_num_workers=2"]) as pipeline:
        reports = pipeline | Read(tmp_path / "keys.txt") | HeavyHitters(n=13)
        _ = reports | WriteReports(tmp_path / "top.jsonl")
    items = json.loads((tmp_path / "top.jsonl").read_text())["items"]
    assert {it["key"]: it["count"] for it in items} == Counter(keys)
