"""Seeded damage to every kind of text, read by kernels that check their bounds.

Kernels normally check none, so this runs in a process of its own that compiles them afresh.
"""

import os
import random
import subprocess
import sys

import numpy as np

from heavyhitters.pipelines import JobError, MisraGriesCombineFn
from heavyhitters.pipelines.engine.reports import Reporter
from heavyhitters.pipelines.engine.revisions import Revision
from heavyhitters.pipelines.engine.summariser import Counting, Summariser
from heavyhitters.pipelines.plan.input import Input, Notation
from heavyhitters.pipelines.plan.query import Query
from heavyhitters.pipelines.plan.units import MINUTE
from heavyhitters.pipelines.plan.windowing import Windowing
from heavyhitters.pipelines.read.accounts import Accounts
from heavyhitters.pipelines.read.layout import Layouts
from heavyhitters.pipelines.read.select import Selection
from heavyhitters.pipelines.read.sources.text import Cutter
from heavyhitters.summaries.columns import jit
from heavyhitters.summaries.columns.strings import as_bytes
from tests.support import ROOT

FIELDS = Query(key=("k,w",), weight="w", time="t", by=("k",))
LONG = "a key that is too long to lie within the index"
SAMPLES = {
    "csv": (FIELDS, f'k,w,t\n"a ""b""\nc",1.5e1,2026-01-13 10:00 PM\n{LONG},-2,1700000040\n'),
    "jsonl": (
        FIELDS,
        '{"k": "\\u00e9", "x": [{"k": null}], "w": 1.25, "t": "13/Jan/2026:10:00:00 +01:00"}\n',
    ),
    "log": (
        Query(key=("client,path,agent",), weight="bytes", time="time"),
        'web | ::1, ::2 - a [1/Jan/2026:00:00:00 +0000] "GET /a b?c HTTP/1.1" 200 1 "-" "x\\"y"\n',
    ),
    "words": (Query(key=("word",)), "l’été don't 日本 😀 é\n"),
    "syslog": (
        Query(key=("host,program,pid,message",), time="time"),
        'Jan  4 12:00:00 h a[1]: m\n<3>1 2026-01-04T12:00:00Z h a 1 - [x y="]"] \ufeffm\n',
    ),
    "logfmt": (Query(key=("k",), weight="w"), 'x k="a \\"b" w=1\nk= w=2\n'),
    "fields": (Query(key=("f2,f4",)), 'a "b c" d="e f" -\n'),
    "w3c": (Query(key=("a,b",)), "#Version: 1\n1 2\n3\t4\n"),
    "log_format": (Query(key=("a,path,uri,b",)), '[1, 2 : 3 "GET /a?b HTTP/1.1" h/x : b\n'),
    "an array": (Query(key=("unnest(k)",)), '[{"k": ["a\\"}", 1, null]},\n {"k": "b"}]\n'),
    "addresses": (
        Query(key=("subnet(line, 20, 100)", "line"), prefixes="ip"),
        "1.2.3.4:80\n[::ffff:1.2.3.4]:80\n2001:db8::a:0:1%eth0\n",
    ),
    "paths": (
        Query(key=("route(line)", "split_part(line, '//', -2)"), prefixes="path"),
        "/1/2/a//b?c/\nhttp://a/b/\n",
    ),
    "domains": (Query(key=("line",), prefixes="domain"), "A.b.c.\n.\n"),
    "lines": (Query(key=("line",)), f"a\r\n \n{LONG}\n"),
}
INPUTS = {
    "w3c": {"format": "w3c", "columns": ("a", "b")},
    "log_format": {"log_format": '[$a "$request" $host$uri : $b'},
    "an array": {"format": "jsonl"},
    **{name: {} for name in ("addresses", "paths", "domains")},
}
BYTES = b'\0\xff\xc3\xf0\n\r "\\,;:{}[]-.e9|/=%'


def mutated(rng, text):
    header, _, rest = text.partition("\n") if text.startswith("k,") else ("", "", text)
    data = bytearray(rest.encode() * rng.choice([1, 1, 9]))
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 5])] = rng.choices(BYTES, k=rng.choice([0, 1, 1, 70]))
    return f"{header}\n".encode() + data[: rng.choice([len(data), rng.randrange(len(data) + 1)])]


def count(kind, query, data):
    timed, accounts = query.time is not None, Accounts(keeps_rejects=True)
    selection, combiner = Selection(query, timed), MisraGriesCombineFn.per_group(2)
    source = Input(("t",), **INPUTS.get(kind, {"format": kind}))
    layout = Layouts(source, selection.wanted, Notation()).of_text("t", data)
    summariser = Summariser(
        Counting(selection, Windowing(MINUTE if timed else None), combiner), accounts
    )
    cutter = Cutter(layout, "t")
    layout.decoder.certain_row_end(data)
    for block in cutter.feed(data), cutter.take(len(cutter.pending)):
        summariser.add(layout.decoder.decode(block), layout.conventions)
    tables = [table for table, _ in summariser.take_all()]
    for table in tables:
        zeros = np.zeros(len(table), np.int64)
        Reporter(query, Windowing()).reports(Revision(table, zeros, zeros, zeros))
    counted = sum(table.groups.rows.sum() for table in tables) // len(query.key)
    if "unnest" not in query.key[0]:
        assert accounts.counts.read == counted + len(accounts.rejects), data
    return counted


def main():
    try:
        jit.kernel(read_beyond)(as_bytes(b"a"))
    except IndexError:
        print("checked")
    for kind, (query, text) in SAMPLES.items():
        rng, counted = random.Random(kind), 0
        for _ in range(1000):
            try:
                counted += count(kind, query, mutated(rng, text))
            except JobError, OverflowError:
                continue
        assert counted > 300, kind


def read_beyond(data):
    return jit.byte_at(data, 1)


def test_no_kernel_reads_or_writes_beyond_its_arrays(tmp_path):
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    script = "from tests.test_mutated_input import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "checked\n"), done.stderr[-3000:]
