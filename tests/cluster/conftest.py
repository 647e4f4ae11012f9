import pytest

from .services import Flink, Kafka


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture(scope="module")
def flink_cluster(tmp_path_factory):
    with Flink(tmp_path_factory.mktemp("flink")) as cluster:
        yield cluster


@pytest.fixture
def flink(flink_cluster):
    yield flink_cluster
    flink_cluster.cancel_all()
