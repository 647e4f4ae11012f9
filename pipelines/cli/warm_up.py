"""Compiles every kernel, so that an image's workers need not: `python -m` this module."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from heavyhitters.pipelines.plan.input import Input
from heavyhitters.pipelines.read.formats import csv
from heavyhitters.pipelines.run.api import top
from heavyhitters.summaries import CountMinSketch
from heavyhitters.summaries.columns.strings import as_bytes

_SAMPLES = {
    "a.csv": 'k,w,t\n"a",{w},1\nb,1,2\nc,1,3\nd,1,3\n',
    "a.jsonl": '{{"k": "a", "w": {w}, "t": 1}}\n',
}
_LOGS = {
    "syslog": "Jan  1 00:00:00 a b: c",
    "logfmt": "host=a",
    "fields": "a",
}


def warm_up() -> None:
    with tempfile.TemporaryDirectory() as folder:

        def written(name: str, text: str) -> Path:
            Path(folder, name).write_text(text, "utf-8")
            return Path(folder, name)

        for weight in (1, -0.5):
            for name, text in _SAMPLES.items():
                top(
                    written(name, text.format(w=weight)),
                    key="k,k",
                    weight="w",
                    time="t",
                    window="1m",
                    capacity=1,
                    n=1,
                    save=Path(folder, f"{name}{weight}"),
                )
        top(written("a.log", '::1 - - [1/Jan/2026:00:00:00 +0000] "GET / HTTP/1.1" 200 1\n'))
        top(written("a.txt", "é"), format="words")
        for kind, text in _LOGS.items():
            top(written(kind, text), format=kind, key="f1" if kind == "fields" else "host")
        top(written("b.log", "a"), log_format="$request", key="path")
        computed = ["subnet(k, 8)", "route(unnest(k))", "split_part(k, '.', 1)"]
        for prefixes in "ip", "path", "domain":
            top(written("a.json", '[{"k": "1.2.3.4"}]'), key=computed, prefixes=prefixes)
        many = written("b.csv", "k\n" + "".join(f'"{number}"\n' for number in range(400_000)))
        top(many, key="k", by="length(k)", direct_num_workers=2)  # Enough to split and to shrink.
    top(pa.table({"k": [1], "t": [1]}), key="k", time="t", window="1m")
    messages = csv.Decoder(Input(paths=("a",)), ["k"], "a", b"k\n")
    messages.left_open(as_bytes(b"a\n"), np.zeros(1, np.int64))
    sketch = CountMinSketch(width=2)
    for key in "ab":
        sketch.add(key)
        sketch.estimate(key)
    sketch.estimate_many(["a"])


if __name__ == "__main__":
    warm_up()
