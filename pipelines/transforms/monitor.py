"""How a running pipeline reaches the program that launched it."""

import json
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import cached_property

from apache_beam.utils.shared import Shared

from heavyhitters.pipelines import storage
from heavyhitters.pipelines.plan.errors import JobError, UsageError
from heavyhitters.pipelines.read.accounts import Reject, RowCounts
from heavyhitters.pipelines.sinks.listener import Listener


class Monitor:
    """Workers in the launcher's process find its listener. Others get a plain one of their own,
    and leave the outcome in a file.
    """

    def __init__(self, listener: Listener | None = None) -> None:
        self.run = uuid.uuid4().hex[:12]
        self.outcome: str | None = None
        self.cleanup = ExitStack()  # What the launcher does once the job is over.
        self._shared = Shared()
        self._kept = self._shared.acquire(lambda: listener or Listener())

    def __getstate__(self) -> dict[str, object]:
        return {"run": self.run, "outcome": self.outcome, "_shared": self._shared}

    @cached_property
    def listener(self) -> Listener:
        listener: Listener = self._shared.acquire(Listener)
        return listener

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Hands over a failure as it is, for runners keep only its text."""
        try:
            yield
        except OverflowError as error:
            raise self._failed(JobError(str(error))) from error
        except JobError as error:
            self._failed(error)
            raise

    def finished(self, counts: RowCounts) -> None:
        self.listener.counts = counts
        self._leave({"counts": counts.totals(), "examples": counts.examples})

    def collect(self) -> None:
        """Gives the launcher's listener what remote workers have left."""
        if self.outcome and storage.exists(self.outcome):
            left = json.loads(storage.read_file(self.outcome))
            storage.remove(self.outcome)
            if "error" in left:
                self.listener.failure = (UsageError if left["usage"] else JobError)(left["error"])
            else:
                examples = [Reject(*it) for it in left["examples"]]
                self.listener.counts = RowCounts(**left["counts"], examples=examples)

    def _failed(self, error: JobError) -> JobError:
        if not self.listener.failure:
            self.listener.failure = copy(error)  # Beam adds the name of the step to the original.
            self._leave({"error": str(error), "usage": isinstance(error, UsageError)})
        return error

    def _leave(self, outcome: dict[str, object]) -> None:
        if self.outcome:
            storage.write_whole(self.outcome, [json.dumps(outcome).encode()])
