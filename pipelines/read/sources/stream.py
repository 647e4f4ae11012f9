"""What every unbounded source offers, whichever runner drives it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from enum import Enum
from typing import Any, NamedTuple, Protocol

from heavyhitters.pipelines.read.accounts import Reject
from heavyhitters.pipelines.read.layout import TextLayout
from heavyhitters.pipelines.read.rows import Block

type Position = Any  # JSON. Each kind of reader has its own, which checkpoints store.

POLL_SECONDS = 0.05


class Say(Protocol):
    def __call__(self, message: str, recurs: bool = False) -> None: ...


class Progress(Enum):
    UNORDERED = "more is waiting, which may be older than anything so far"
    BACKLOG = "still within what was there at the start"
    BEHIND = "more is waiting"
    CAUGHT_UP = "nothing is waiting"


class Delivery(NamedTuple):
    """A partition is one file, pipe or Kafka partition, whose rows come in order."""

    partition: Hashable
    layout: TextLayout
    block: Block
    saved: Sequence[range] = ()  # As for a piece of a file.


type Arrived = Delivery | Reject  # Rows, or something that could not be put in a block.


class Reader(ABC):
    """Called by one thread at a time, but for `confirm`."""

    ended = False
    failures = 0  # How often the source could not be reached.

    @property
    def awaits_checkpoint(self) -> bool:
        """Whether the source is waiting for `confirm`."""
        return False

    @abstractmethod
    def poll(self) -> Sequence[Arrived]:
        """What has arrived, after waiting briefly if nothing has."""

    @abstractmethod
    def partitions(self) -> dict[Hashable, Progress]: ...

    @abstractmethod
    def position(self) -> Position:
        """What a new reader needs to go on after all that has been delivered."""

    def confirm(self, position: Position) -> None:  # noqa: B027
        """A checkpoint has this position, so nothing before it will be asked for again."""

    def skip_to_end(self) -> Sequence[Delivery]:
        """Passes over what is there before the first poll, and gives the last rows of that."""
        return ()

    def peek(self) -> Sequence[Delivery]:
        """The newest rows of other readers' partitions, by which an idle one can tell the time."""
        return ()

    def close(self) -> None:  # noqa: B027
        pass
