import json

from heavyhitters.pipelines import top
from tests.support import EPOCH, Live, command, counts_of, events, json_lines, last_revisions

from .services import HOST, free_port

JOB = ["--format=jsonl", "--key=key", "--time=time", "--window=1m"]


def spread(rows, partitions):
    return [(i % partitions, json.dumps(row), 0) for i, row in enumerate(rows)]


def test_four_partitions_across_a_broker_restart_match_the_batch_job(kafka, tmp_path):
    rows = events(1, 40_000, seconds=7200)
    address = kafka.create("restart", 4)
    kafka.send("restart", spread(rows[:20_000], 4))
    with Live(address, *JOB, "--early=200ms") as live:
        live.wait_for(lambda: live.counted() == 20_000)
        live.wait_for(lambda: any(report["timing"] == "on_time" for report in live.reports))
        kafka.restart()
        kafka.send("restart", spread(rows[20_000:], 4))
        live.wait_for(lambda: live.counted() == 40_000)
        assert live.stop() == "40,000 rows read, 0 filtered, 0 rejected, 0 late"
    (path := tmp_path / "rows.jsonl").write_text(json_lines(rows))
    assert last_revisions(live.reports) == top(path, key="key", time="time", window="1m")


def test_a_backlog_in_one_long_partition_makes_no_row_late(kafka):
    rows = events(2, 300_000, seconds=86_400)
    address = kafka.create("uneven", 3)
    kafka.send("uneven", [(int(i % 1000 == 0), json.dumps(row), 0) for i, row in enumerate(rows)])
    with Live(
        address, *JOB[:-1], "--window=1h", "--allowed_lateness=0", "--idle_timeout=1s"
    ) as live:
        live.wait_for(lambda: len(live.reports) >= 24)  # Though partition 2 stays empty.
        assert live.stop() == "300,000 rows read, 0 filtered, 0 rejected, 0 late"
        assert live.counted() == 300_000


def test_message_time_new_partitions_and_bad_messages(kafka, tmp_path):
    address, sent = kafka.create("grows", 1), EPOCH * 1000
    kafka.send("grows", [(0, '{\n "key": "a"\n}', sent), (0, None, sent), (0, "{oops", sent)])
    flags = ["--format=jsonl", "--key=key", "--window=1m", "--early=100ms"]
    with Live(address, *flags, "--rejects", tmp_path) as live:
        live.wait_for(live.counted)
        kafka.grow("grows", 2)
        kafka.send("grows", [(1, '{"key": "b"}\n{"key": "b"}', sent + 1000)])
        live.wait_for(lambda: live.counted() == 3)
        assert live.stop() == "4 rows read, 0 filtered, 1 rejected, 0 late"
    (report,) = last_revisions(live.reports)
    assert (report["window_start"], counts_of(report)) == ("2023-11-14T22:14:00Z", {"b": 2, "a": 1})
    (rejects,) = tmp_path.iterdir()
    assert json.loads(rejects.read_text())["position"] == "partition 0, offset 2"


def test_starting_at_the_latest_offset_skips_the_backlog(kafka):
    address = kafka.create("latest", 1)
    kafka.send("latest", [(0, "old", 0)])
    with Live(address, "--kafka_start=latest") as live:
        live.wait_for(lambda: kafka.send("latest", [(0, "new", 0)]) or live.counted())
        live.stop()
    assert list(counts_of(live.reports[-1])) == ["new"]


def test_a_password_comes_from_a_file_and_is_never_shown(kafka, tmp_path):
    kafka.create("private", 1)
    kafka.send("private", [(0, "a", 0)])
    address, config = f"kafka://{HOST}:{kafka.sasl_port}/private", tmp_path / "client.properties"
    settings = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=reader\n"
    config.write_text(f"{settings}sasl.password={kafka.PASSWORD}\n")
    with Live(address, "--kafka_config", config, "--verbose") as live:
        live.wait_for(live.counted)
        live.stop()
    assert kafka.PASSWORD not in "".join(live.errors)
    config.write_text(f"{settings}sasl.password=wrong-one\n")
    done = command("top", address, "--kafka_config", config)
    assert done.returncode == 1
    assert b"uthentication" in done.stderr
    assert b"wrong-one" not in done.stderr


def test_a_missing_broker_or_topic_gets_one_line(kafka):
    for address, words in [
        (f"kafka://{HOST}:{free_port()}/t", b"cannot reach Kafka"),
        (f"kafka://{kafka.address}/absent", b"cannot read the topic absent"),
    ]:
        done = command("top", address)
        assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
        assert words in done.stderr
