"""Real Kafka and Flink processes on loopback. `make test-cluster` fetches their jars."""

import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

from confluent_kafka import Producer, TopicPartition
from confluent_kafka import admin as kinds
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from tests.support import wait_until

JARS = Path(__file__).parents[2] / ".cache/jars"
HOST = "127.0.0.1"
OPENED = ("java.lang", "java.nio", "java.util", "java.util.concurrent.atomic", "sun.nio.ch")
JAVA = ["java", "-XX:+UseSerialGC", *(f"--add-opens=java.base/{it}=ALL-UNNAMED" for it in OPENED)]


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


class Processes:
    """Each runs in a group of its own, which is ended with it."""

    def __init__(self, folder):
        self.folder, self.running = Path(folder), {}
        self.folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for name in list(self.running):
            self.kill(name)

    def spawn(self, name, command, port=None):
        environment = {**os.environ, "NO_GCE_CHECK": "true"}
        with open(self.folder / f"{name}.log", "ab") as log:
            self.running[name] = process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        if port:
            wait_until(lambda: listens(port) or process.poll() is not None, 120)
            assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-3000:]

    def kill(self, name, how=signal.SIGKILL):
        process = self.running.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, how)
        process.wait()


class Kafka(Processes):
    """One broker. Its second listener asks for a password, and then for ACLs."""

    PASSWORD = "s3cret-for-tests"

    def start(self):
        self.port, self.sasl_port, control = free_port(), free_port(), free_port()
        self.address = f"{HOST}:{self.port}"
        listeners = f"PLAINTEXT://{self.address},SASL_PLAINTEXT://{HOST}:{self.sasl_port}"
        login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{HOST}:{control}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{HOST}:{control}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
            "SASL_PLAINTEXT:SASL_PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
                f'{login} user_reader="{self.PASSWORD}";'
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "log.dirs": self.folder / "data",
            "log.retention.ms": -1,
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
        }
        self.config = self.folder / "server.properties"
        self.config.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self.java = [*JAVA, "-Xmx1g", "-cp", f"{JARS}/kafka/*"]
        storage = ["kafka.tools.StorageTool", "format", "-t", "AAAAAAAAAAAAAAAAAAAAAg"]
        subprocess.run([*self.java, *storage, "-c", self.config], check=True, capture_output=True)
        self.resume()

    def resume(self):
        self.spawn("broker", [*self.java, "kafka.Kafka", self.config], self.port)

    def restart(self):
        self.kill("broker", signal.SIGTERM)
        self.resume()

    def client(self, kind):
        return kind({"bootstrap.servers": self.address, "log_level": 0})

    def create(self, topic, partitions):
        admin = self.client(AdminClient)
        admin.create_topics([NewTopic(topic, partitions, 1)])[topic].result(60)
        wait_until(lambda: admin.list_topics(topic, 10).topics[topic].partitions)
        return f"kafka://{self.address}/{topic}"

    def grow(self, topic, partitions):
        admin = self.client(AdminClient)
        admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(60)
        wait_until(lambda: len(admin.list_topics(topic, 10).topics[topic].partitions) == partitions)

    def let_read(self, topic):
        """That topic, and no consumer group."""
        admin = self.client(AdminClient)
        what = kinds.ResourceType.TOPIC, topic, kinds.ResourcePatternType.LITERAL
        rule = kinds.AclBinding(
            *what, "User:reader", "*", kinds.AclOperation.READ, kinds.AclPermissionType.ALLOW
        )
        admin.create_acls([rule])[rule].result(60)

    def delete_before(self, topic, offset):
        admin = self.client(AdminClient)
        for done in admin.delete_records([TopicPartition(topic, 0, offset)]).values():
            done.result(60)

    def send(self, topic, messages):
        """Each is a partition, a body, and a time in milliseconds or 0 for now."""
        settings = {"bootstrap.servers": self.address, "enable.idempotence": True, "log_level": 0}
        producer = Producer(settings)
        for partition, body, time in messages:
            while True:
                try:
                    producer.produce(topic, body, partition=partition, timestamp=time)
                    break
                except BufferError:
                    producer.poll(0.05)
        assert producer.flush(120) == 0


class Flink(Processes):
    """A JobManager, two TaskManagers, and Beam's job server. Each TaskManager starts its worker."""

    def start(self):
        self.rest, self.job_port = free_port(), free_port()
        settings = {
            **dict.fromkeys(
                [
                    "jobmanager.rpc.address",
                    "jobmanager.bind-host",
                    "taskmanager.host",
                    "taskmanager.bind-host",
                    "rest.address",
                    "rest.bind-address",
                ],
                HOST,
            ),
            "jobmanager.rpc.port": free_port(),
            "rest.port": self.rest,
            "io.tmp.dirs": self.folder,
            "execution.checkpointing.dir": (self.folder / "checkpoints").as_uri(),
            "heartbeat.interval": 2000,
            "heartbeat.timeout": 20000,
            "metrics.fetcher.update-interval": 500,
            "taskmanager.numberOfTaskSlots": 1,
            "taskmanager.cpu.cores": 1,
            "taskmanager.memory.task.heap.size": "1200m",
            "taskmanager.memory.task.off-heap.size": "256m",
            "taskmanager.memory.framework.heap.size": "128m",
            "taskmanager.memory.framework.off-heap.size": "128m",
            "taskmanager.memory.managed.size": "256m",
            "taskmanager.memory.network.min": "128m",
            "taskmanager.memory.network.max": "128m",
            "taskmanager.memory.jvm-metaspace.size": "256m",
            "taskmanager.memory.jvm-overhead.min": "192m",
            "taskmanager.memory.jvm-overhead.max": "192m",
        }
        text = "".join(f"{name}: {value}\n" for name, value in settings.items())
        (self.folder / "config.yaml").write_text(text)
        self.java = [*JAVA, "-Xmx2g", "-Dorg.apache.logging.log4j.level=INFO", "-cp"]
        self.libraries = f"{JARS}/flink-dist/pyflink/lib/*"
        self._flink("jobmanager", "entrypoint.StandaloneSessionClusterEntrypoint")
        self.add_task_manager("taskmanager-1")
        self.add_task_manager("taskmanager-2")
        self.boot = self.folder / "boot"
        self.boot.write_text(
            f'#!/bin/sh\nexec {sys.executable} -P {Path(__file__).with_name("boot.py")} "$@"\n'
        )
        self.boot.chmod(0o755)
        server = [
            "org.apache.beam.runners.flink.FlinkJobServerDriver",
            f"--flink-master={HOST}:{self.rest}",
            f"--job-host={HOST}",
            f"--job-port={self.job_port}",
            f"--artifact-port={free_port()}",
            f"--expansion-port={free_port()}",
            f"--artifacts-dir={self.folder / 'artifacts'}",
        ]
        self.spawn("jobserver", [*self.java, f"{JARS}/flink/*", *server], self.job_port)
        wait_until(lambda: self._slots() == 2, 180)

    def _slots(self):
        with suppress(OSError):  # It listens before it can answer.
            return self.ask("overview")["slots-total"]

    def add_task_manager(self, name):
        self._flink(name, "taskexecutor.TaskManagerRunner", f"-Dtaskmanager.resource-id={name}")

    def replace_a_task_manager(self):
        oldest = next(name for name in self.running if name.startswith("taskmanager"))
        self.kill(oldest)
        self.add_task_manager(f"{oldest}-again")

    def _flink(self, name, main, *more):
        arguments = [f"org.apache.flink.runtime.{main}", "--configDir", self.folder, *more]
        self.spawn(name, [*self.java, self.libraries, *arguments])

    @property
    def flags(self):
        return [
            "--runner=PortableRunner",
            f"--job_endpoint={HOST}:{self.job_port}",
            "--environment_type=PROCESS",
            f"--environment_options=process_command={self.boot}",
            "--parallelism=2",
        ]

    def ask(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://{HOST}:{self.rest}/{path}", data, method=method)
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)

    def job(self, name):
        """The details of the job that was given this --job_name, or None."""
        found = [it["jid"] for it in self.ask("jobs/overview")["jobs"] if it["name"] == name]
        return self.ask(f"jobs/{found[0]}") if found else None

    def checkpoints(self, name):
        return self.ask(f"jobs/{self.job(name)['jid']}/checkpoints")["counts"]

    def stop_with_savepoint(self, name):
        job = f"jobs/{self.job(name)['jid']}"
        body = {"targetDirectory": (self.folder / "savepoints").as_uri(), "drain": False}
        status = f"{job}/savepoints/{self.ask(f'{job}/stop', body)['request-id']}"
        outcome = wait_until(lambda: self.ask(status).get("operation"), 120)
        assert "location" in outcome, outcome
        return outcome["location"]

    def cancel_all(self):
        def running():
            jobs = self.ask("jobs/overview")["jobs"]
            return [it for it in jobs if it["state"] not in ("FINISHED", "FAILED", "CANCELED")]

        for job in running():
            self.ask(f"jobs/{job['jid']}?mode=cancel", method="PATCH")
        wait_until(lambda: not running(), 120)

    def received_by_task_manager(self, name, step):
        """Records that each TaskManager took into the last vertex that runs this step."""
        job, received = self.job(name), {}
        steps = [it for it in job["vertices"] if "side_input" not in it["name"]]
        for vertex in [it for it in steps if step in it["name"]][-1:]:
            for task in self.ask(f"jobs/{job['jid']}/vertices/{vertex['id']}")["subtasks"]:
                manager = task["taskmanager-id"]
                received[manager] = received.get(manager, 0) + task["metrics"]["read-records"]
        return received
