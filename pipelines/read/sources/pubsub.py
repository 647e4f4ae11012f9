"""Reads a Pub/Sub subscription in this process, and acknowledges only what a checkpoint has."""

import re
import threading
import time
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from heavyhitters.pipelines.plan.errors import JobError, UsageError
from heavyhitters.pipelines.plan.units import SECOND, micros_of
from heavyhitters.pipelines.read.layout import Layouts

from .messages import MessageBlocks
from .stream import POLL_SECONDS, Delivery, Position, Progress, Reader, Say

if TYPE_CHECKING:
    from google.pubsub_v1 import PubsubMessage

_PULL, _PULL_SECONDS = 1000, 2.0
_ACKNOWLEDGE, _ACKNOWLEDGE_SECONDS = 1000, 10.0
_STALE = 10 * SECOND  # A message that has waited this long is of a backlog, which has no order.
_SETTLE_SECONDS = 3.0
# The service may deliver a message again. The ids of the latest are kept, and those that the last
# run may not have acknowledged for as long as the service can take to try again.
_REMEMBERED, _REDELIVERY_SECONDS = 100_000, 1200


def subscription_of(address: str) -> str:
    if not (found := re.fullmatch(r"pubsub://([^/]+)/([^/]+)", address)):
        raise UsageError("expected pubsub://PROJECT/SUBSCRIPTION")
    try:
        import google.cloud.pubsub_v1  # noqa: F401
    except ImportError:
        raise UsageError("Pub/Sub needs the gcp extra: pip install '.[gcp]'") from None
    return f"projects/{found[1]}/subscriptions/{found[2]}"


class PubSubReader(Reader):
    def __init__(self, layouts: Layouts, position: Position, say: Say) -> None:
        from google.auth.exceptions import GoogleAuthError
        from google.cloud.pubsub_v1 import SubscriberClient

        self.address, self.say, self._blocks = layouts.input.paths[0], say, MessageBlocks(layouts)
        self._subscription = subscription_of(self.address)
        try:
            self._client = SubscriberClient()
        except GoogleAuthError as error:
            raise JobError(f"cannot read {self.address}: {error}") from None
        self._lock = threading.Lock()
        self._unacknowledged: list[tuple[str, str]] = []  # Each message's id and its ack id.
        self._acknowledged = 0  # How many came before those.
        self._recent: dict[str, None] = dict.fromkeys(position["recent"] if position else ())
        self._inherited: set[str] = set(position["owed"] if position else ())
        self._begun = self._stale_at = time.monotonic()
        self._started, self._is_full = time.time_ns() // 1000, False

    def poll(self) -> Sequence[Delivery]:
        if time.monotonic() > self._begun + _REDELIVERY_SECONDS:
            self._inherited.clear()
        received, new = self._pull(), []
        self._is_full = len(received) == _PULL
        with self._lock:
            for ack_id, message in received:
                if (
                    message.message_id not in self._recent
                    and message.message_id not in self._inherited
                ):
                    new.append(message)
                self._recent[message.message_id] = None
                self._unacknowledged.append((message.message_id, ack_id))
        if not new:
            return ()
        times = np.array([micros_of(it.publish_time) for it in new])
        if times.min() < max(time.time_ns() // 1000 - _STALE, self._started):
            self._stale_at = time.monotonic()
        blocks = self._blocks.of(
            [it.data for it in new], times, lambda at: f"message {new[at].message_id}"
        )
        return [Delivery(self.address, *it) for it in blocks]

    def partitions(self) -> dict[Hashable, Progress]:
        if time.monotonic() < self._stale_at + _SETTLE_SECONDS:
            return {self.address: Progress.UNORDERED}
        return {self.address: Progress.BEHIND if self._is_full else Progress.CAUGHT_UP}

    def position(self) -> Position:
        with self._lock:
            owed = [*self._inherited, *(name for name, _ in self._unacknowledged)]
            taken = self._acknowledged + len(self._unacknowledged)
            kept = _REMEMBERED + len(self._unacknowledged)
            self._recent = dict.fromkeys(
                islice(self._recent, max(len(self._recent) - kept, 0), None)
            )
            return {"recent": list(self._recent), "owed": owed, "taken": taken}

    @property
    def awaits_checkpoint(self) -> bool:
        return bool(self._unacknowledged)

    def confirm(self, position: Position) -> None:
        from google.api_core.exceptions import GoogleAPIError

        while (count := min(position["taken"] - self._acknowledged, _ACKNOWLEDGE)) > 0:
            ack_ids = [ack_id for _, ack_id in self._unacknowledged[:count]]
            try:
                self._client.acknowledge(
                    subscription=self._subscription, ack_ids=ack_ids, timeout=_ACKNOWLEDGE_SECONDS
                )
            except GoogleAPIError as error:  # They will come again, and be known by their ids.
                self.say(f"cannot acknowledge to Pub/Sub: {error}", recurs=True)
            with self._lock:
                del self._unacknowledged[:count]
                self._acknowledged += count

    def close(self) -> None:
        self._client.close()

    def _pull(self) -> list[tuple[str, PubsubMessage]]:
        from google.api_core import exceptions

        try:
            response = self._client.pull(
                subscription=self._subscription,
                max_messages=_PULL,
                timeout=_PULL_SECONDS,
                retry=None,
            )
        except exceptions.DeadlineExceeded:
            return []
        except (
            exceptions.NotFound,
            exceptions.Forbidden,
            exceptions.Unauthorized,
            exceptions.BadRequest,
        ) as error:
            raise JobError(f"cannot read {self.address}: {error.message}") from None
        except exceptions.GoogleAPIError as error:
            self.failures, self._stale_at = self.failures + 1, time.monotonic()
            self.say(f"waiting for Pub/Sub: {error}", recurs=True)
            time.sleep(10 * POLL_SECONDS)
            return []
        if not response.received_messages:
            time.sleep(POLL_SECONDS)
        return [(it.ack_id, it.message) for it in response.received_messages]
