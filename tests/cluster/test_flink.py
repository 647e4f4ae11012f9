import json
import zipfile
from contextlib import suppress
from pathlib import Path

from heavyhitters.pipelines import rollup, top
from tests.running import check_streaming_example
from tests.support import (
    EPOCH,
    Live,
    check_reports,
    command,
    events,
    json_lines,
    last_revisions,
    recount,
    reports_in,
    wait_until,
)

from .services import HOST, JARS, OPENED
from .test_kafka import JOB, spread


def busy_task_managers(flink, job, step):
    """Flink's metrics lag, so this is worth asking more than once."""
    return sum(map(bool, flink.received_by_task_manager(job, step).values()))


def test_a_windowed_batch_job_keeps_the_promise_on_both_task_managers(flink, tmp_path):
    rows = events(1, 60_000, keys=5000, signed=True)
    (data := tmp_path / "data").mkdir()
    for part in range(12):
        (data / f"{part}.jsonl").write_text(json_lines(rows[part::12]) + "{broken\n")
    output, rejects, saved = (tmp_path / it for it in ("top.jsonl", "rejects.jsonl", "saved"))
    flags = ["--weight=weight", "--by=group", "--capacity=64", "--exact", "--job_name=batch"]
    files = ["--output", output, "--rejects", rejects, "--save", saved]
    done = command("top", data, *JOB, *flags, *files, *flink.flags)
    assert done.returncode == 0, done.stderr
    assert b"60,012 rows read, 0 filtered, 12 rejected, 0 late" in done.stderr
    assert len(rejects.read_text().splitlines()) == 12
    reports = list(map(json.loads, output.read_text().splitlines()))
    check_reports(reports, recount(rows, weight=True, by=True, window=60), n=10)
    assert all(report["exact"] for report in reports)
    wait_until(lambda: busy_task_managers(flink, "batch", "Summarise") == 2)

    done = command("rollup", saved, "--report=jsonl", *flink.flags)
    assert done.returncode == 0, done.stderr
    reports = list(map(json.loads, done.stdout.splitlines()))
    check_reports(reports, recount(rows, weight=True, by=True), n=10)


def test_prefixes_of_several_computed_keys_by_local_day_are_as_in_process(flink, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(json_lines(events(4, 3000, seconds=200_000)))
    keys = ["""'/' || "group" || '/' || key""", "'/' || weight // 10 || '/' || weight"]
    question = {"prefixes": "path", "time": "time", "window": "1d", "timezone": "Asia/Tokyo"}
    flags = [*(f"--key={it}" for it in keys), *(f"--{it}={question[it]}" for it in question)]
    done = command("top", path, *flags, "--report=jsonl", *flink.flags)
    assert done.returncode == 0, done.stderr
    assert list(map(json.loads, done.stdout.splitlines())) == top(path, key=keys, **question)


def test_a_stream_survives_a_killed_task_manager_and_a_savepoint(flink, kafka, tmp_path):
    rows, output = events(2, 80_000, keys=2000, seconds=2400), tmp_path / "reports"
    address = kafka.create("flink", 5)  # One partition stays empty.
    flags = [address, *JOB, "--capacity=64", "--early=1s", "--output", output, *flink.flags]
    flags += ["--save", saved := tmp_path / "saved"]

    def send(start, stop):
        kafka.send("flink", spread(rows[start:stop], 4))

    def counted():
        return sum(report["total"] for report in last_revisions(reports_in(output)))

    def closed_windows():
        return {it["window_start"] for it in reports_in(output) if it["timing"] != "early"}

    def counts():
        return [json.loads(path.read_text()) for path in (output / "_counts").glob("*.json")]

    with Live(*flags, "--job_name=before") as live:
        send(0, 20_000)
        live.wait_for(lambda: counted() == 20_000, 240)
        live.wait_for(closed_windows)
        checkpoints = flink.checkpoints("before")["completed"]
        live.wait_for(lambda: flink.checkpoints("before")["completed"] > checkpoints)
        wait_until(lambda: busy_task_managers(flink, "before", "WriteReports") == 2)

        send(20_000, 30_000)  # After the checkpoint, so these are read twice.
        live.wait_for(lambda: counted() > 20_000)
        flink.replace_a_task_manager()
        send(30_000, 50_000)
        live.wait_for(lambda: counted() == 50_000, 240)
        assert flink.checkpoints("before")["restored"]

        send(50_000, 60_000)
        savepoint = flink.stop_with_savepoint("before")
    send(60_000, 80_000)
    with Live(*flags, "--job_name=after", f"--savepoint_path={savepoint}") as live:
        live.wait_for(lambda: counted() == 80_000, 240)
        live.wait_for(lambda: len(closed_windows()) >= 39, 120)
        live.wait_for(lambda: sum(it["read"] for it in counts()) == 80_000)
    check_reports(last_revisions(reports_in(output)), recount(rows, window=60), n=10)
    assert sum(it["late"] for it in counts()) == 0
    totals = [it["total"] for it in rollup(saved, window="1m")]
    assert totals[:38] == [it.total() for it in recount(rows, window=60).values()][:38]


def test_sessions_stream_as_they_count_in_batch(flink, kafka, tmp_path):
    rows, output = events(3, 300, seconds=3600), tmp_path / "reports"
    (path := tmp_path / "rows.jsonl").write_text(json_lines(rows))
    expected = top(path, key="key", time="time", by="group", session_gap="1m")
    closing = [{**rows[-1], "time": rows[-1]["time"] + 3600}] * 4
    address = kafka.create("sessions", 2)
    kafka.send("sessions", spread(rows + closing, 2))
    flags = [*JOB[:-1], "--by=group", "--session_gap=1m", "--output", output]
    flags.append("--checkpointing_interval=100")  # One falls in the bundle that starts the readers.
    with Live(address, *flags, *flink.flags) as live:
        live.wait_for(lambda: len(reports_in(output)) >= len(expected), 240)
    assert last_revisions(reports_in(output))[: len(expected)] == expected


def test_the_streaming_example_of_a_users_own_pipeline(flink, tmp_path):
    check_streaming_example(tmp_path / "out", "--streaming", *flink.flags)


def test_a_hundred_thousand_groups_survive_a_killed_task_manager(flink, kafka, tmp_path):
    address, output, groups = kafka.create("groups", 1), tmp_path / "reports", 100_000

    def send(key, time):
        rows = [{"time": time, "key": key, "group": f"customer {it}"} for it in range(groups)]
        kafka.send(
            "groups", [(0, json_lines(rows[at : at + 1000]), 0) for at in range(0, groups, 1000)]
        )

    def read():
        return sum(json.loads(it.read_text())["read"] for it in output.glob("_counts/*.json"))

    flags = [*JOB[:-1], "--window=1h", "--by=group", "--output", output, "--job_name=groups"]
    start = EPOCH // 3600 * 3600
    with Live(address, *flags, *flink.flags) as live:
        send("a", start)
        live.wait_for(lambda: read() == groups, 240)
        checkpoints = flink.checkpoints("groups")["completed"]
        live.wait_for(lambda: flink.checkpoints("groups")["completed"] > checkpoints + 1)
        flink.replace_a_task_manager()
        send("b", start + 1)
        kafka.send("groups", [(0, json_lines([{"time": start + 7200}] * 2), 0)])
        live.wait_for(lambda: list(output.glob("*.jsonl")), 240)
        assert flink.checkpoints("groups")["restored"]
    reports = last_revisions(reports_in(output))
    assert (len(reports), {it["total"] for it in reports}) == (groups, {2})


def test_a_job_server_that_beam_starts_ends_with_the_command(flink, write, tmp_path):
    """Beam's own jar is an assembly of these."""
    manifest = {
        "Main-Class": "org.apache.beam.runners.flink.FlinkJobServerDriver",
        "Add-Opens": "\n  ".join(f"java.base/{it}" for it in OPENED),
        "Class-Path": "\n  ".join(it.as_uri() for it in sorted((JARS / "flink").iterdir())),
    }
    with zipfile.ZipFile(jar := tmp_path / "job-server.jar", "w") as file:
        file.writestr("META-INF/MANIFEST.MF", "".join(f"{it}: {manifest[it]}\n" for it in manifest))
    flags = ["--runner=FlinkRunner", f"--flink_master={HOST}:{flink.rest}", "--flink_version=2.1"]
    flags += [f"--flink_job_server_jar={jar}", *flink.flags[2:]]
    done = command("top", write("t.txt", "a\n"), "--report=jsonl", *flags)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["total"] == 1
    for process in Path("/proc").glob("*/cmdline"):
        with suppress(OSError):
            assert bytes(jar) not in process.read_bytes()
