import socket
from contextlib import closing
from itertools import permutations

import pytest
from confluent_kafka import KafkaError

from heavyhitters.pipelines.plan.input import Input
from heavyhitters.pipelines.read.sources.kafka_topic import Topic

ERRORS = [
    KafkaError(KafkaError._AUTHENTICATION, "wrong password"),
    KafkaError(KafkaError._TRANSPORT, "disconnected"),
    KafkaError(KafkaError._ALL_BROKERS_DOWN, "1/1 brokers are down"),
]


@pytest.mark.parametrize("errors", list(permutations(ERRORS)))
def test_the_cause_is_named_in_whatever_order_errors_come(errors):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        topic = Topic(Input(paths=(f"kafka://127.0.0.1:{silent.getsockname()[1]}/t",)))
        with closing(topic.consumer):
            for error in errors:
                topic.note_error(error)
            assert topic.last_error == "wrong password"
