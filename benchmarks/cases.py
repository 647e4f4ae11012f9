"""The jobs that the command is timed on, and how each peer is asked the same."""

import sys
from dataclasses import dataclass, field

from tests.support import COMMAND

from .data import START, Dataset

_PEERS = {
    "ClickHouse": "import chdb, sys; "
    "sys.stdout.buffer.write(chdb.query(sys.argv[1], 'JSONCompactEachRow').bytes())",
    "DuckDB": "import duckdb, json, sys; duckdb.sql('SET enable_progress_bar = false'); "
    "[print(json.dumps(it)) for it in duckdb.sql(sys.argv[1]).fetchall()]",
}
_COLUMNS = "time DateTime('UTC'), key String, bytes UInt32, user UInt32"
_LOG = (
    "(SELECT substring(line, 1, position(line, ' ') - 1) AS key FROM file('{0}', LineAsString))",
    "(SELECT #1 AS key FROM read_csv('{0}', delim=' ', header=false, all_varchar=true))",
)
_SOURCES = {
    "lines": (
        "file('{0}', LineAsString, 'key String')",
        "read_csv('{0}', columns={{'key': 'VARCHAR'}}, header=false, auto_detect=false, quote='')",
    ),
    "csv": ("file('{0}', CSVWithNames, $${1}$$)", "read_csv('{0}')"),
    "jsonl": ("file('{0}', JSONEachRow, $${1}$$)", "read_json('{0}')"),
    "parquet": ("file('{0}', Parquet)", "read_parquet('{0}')"),
    "avro": ("file('{0}', Avro)", None),
    "log": _LOG,
    "log.gz": _LOG,
}
_MINUTE = "toUnixTimestamp(toStartOfMinute(toDateTime(time)))"


def ours(data, flags="", n=100):
    names_key = data.form in ("lines", "log", "log.gz") or "--key" in flags
    key = [] if names_key else ["--key=key"]
    return [COMMAND, "top", data.path, *key, "-n", n, "--report=jsonl", *flags.split()]


def peer(name, query, timed=False):
    """Gives its command for a dataset."""

    def command(data):
        path = f"{data.path}/*" if data.files > 1 else data.path
        columns = _COLUMNS if timed else _COLUMNS.replace("DateTime('UTC')", "String")
        source = _SOURCES[data.form][list(_PEERS).index(name)].format(path, columns)
        return [sys.executable, "-c", _PEERS[name], query.format(source)]

    return command


@dataclass(frozen=True)
class Case:
    """Each query gives a list of keys in its last column. The first window is the one checked."""

    name: str
    goal: float
    data: Dataset
    flags: str = ""
    n: int = 100
    clickhouse: str = "SELECT topK(100)(key) FROM {}"
    duckdb: str | None = "SELECT approx_top_k(key, 100)::VARCHAR[] FROM {}"
    checked: dict = field(default_factory=dict)

    def commands(self):
        found = {"heavyhitters": lambda data: ours(data, self.flags, self.n)}
        queries = self.clickhouse, self.duckdb
        for name, source, query in zip(_PEERS, _SOURCES[self.data.form], queries, strict=True):
            if source and query:
                found[name] = peer(name, query, "time" in self.flags)
        return found


def _weighted(seconds):
    return {
        "flags": "--weight bytes --time time --window 1m",
        "n": 10,
        "clickhouse": f"SELECT {_MINUTE} AS m, topKWeighted(10)(key, bytes) "
        "FROM {} GROUP BY m ORDER BY m",
        # DuckDB has no weighted sketch, so it counts exactly.
        "duckdb": f"SELECT m, max_by(key, b, 10) FROM (SELECT {seconds} // 60 AS m, key, "
        "sum(bytes) AS b FROM {} GROUP BY ALL) GROUP BY m ORDER BY m",
        "checked": {"weighted": True, "minutes": 1},
    }


CSV, PARQUET = Dataset("csv", 40_000_000), Dataset("parquet", 50_000_000)
CASES = [
    Case("lines", 3, Dataset("lines", 100_000_000)),
    Case("lines, flat", 2, Dataset("lines", 50_000_000, skew=0.7)),
    Case("lines of 60 bytes", 2, Dataset("lines", 30_000_000, keys="long")),
    Case("CSV", 3, CSV),
    Case("CSV, weighted windows", 3, CSV, **_weighted("epoch(time)::BIGINT")),
    Case(
        "CSV, sliding windows",
        2,
        CSV,
        "--time time --window 1h --every 1m --capacity 1000",
        10,
        f"SELECT m - 60 * arrayJoin(range(60)) AS w, topKMerge(10, 100)(s) "
        f"FROM (SELECT {_MINUTE} AS m, topKState(10, 100)(key) AS s FROM {{}} GROUP BY m) "
        f"GROUP BY w ORDER BY w != {START}, w",
        None,  # DuckDB cannot merge its sketches, so it would count every row sixty times.
        {"minutes": 60},
    ),
    Case(
        "CSV, 100,000 groups",
        2,
        CSV,
        "--by user --capacity 30",
        10,
        "SELECT toString(user) AS g, topK(10, 3)(key) FROM {} GROUP BY user ORDER BY g",
        None,  # It takes three times as long as ClickHouse.
    ),
    Case("CSV, 5,000 files", 1, Dataset("csv", 10_000_000, files=5000), duckdb=None),
    Case("JSON Lines", 2, Dataset("jsonl", 20_000_000)),
    Case("access log", 2, Dataset("log", 20_000_000)),
    Case("access log, gzipped", 1, Dataset("log.gz", 10_000_000)),
    Case("Parquet", 1, PARQUET),
    Case("Parquet, integers", 1.5, Dataset("parquet", 50_000_000, keys="int")),
    Case("Parquet, 5,000 values", 2, Dataset("parquet", 100_000_000, universe=5000)),
    Case("Parquet, weighted windows", 1, PARQUET, **_weighted("time")),
    Case("Avro", 1, Dataset("avro", 20_000_000)),
]
