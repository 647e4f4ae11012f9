"""One log as far as it has been counted, whichever file holds it now."""

import sys
import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace

from heavyhitters.pipelines.plan.errors import UsageError
from heavyhitters.pipelines.read.content import Content
from heavyhitters.pipelines.read.layout import HEAD_BYTES, Layouts, TextLayout
from heavyhitters.summaries.envelope import Settings

from .growing import GrowingText
from .stream import Arrived, Delivery, Say
from .tail import Tail

# Takes a text and its content before it. Gives the bytes whose rows are in the saved folder, and
# the size beyond which to ask again.
type SavedBefore = Callable[[Iterator[bytes], Content], tuple[list[range], int]]


def nothing_saved(text: Iterator[bytes], start: Content) -> tuple[list[range], int]:
    return [], sys.maxsize


@dataclass(frozen=True)
class Context:
    layouts: Layouts
    say: Say
    saved_before: SavedBefore = nothing_saved


@dataclass(eq=False)
class Track:
    name: str  # The first that it had, which gives its format.
    path: str
    content: Content  # Of the rows that have been delivered.
    start: int = 0  # Rows before this byte were skipped.
    header: bytes = b""  # A table's, or that of the table that was at its path before.
    learnt: Settings = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.loose_since: float | None = time.monotonic()  # None while a file holds it.
        self._text: GrowingText | None = None
        self.held_back = b""  # A half-written row.
        self._saved: list[range] = []
        self._saved_known_to = 0

    @property
    def size_read(self) -> int:
        return self.content.size + len(self.held_back)

    @property
    def is_undecided(self) -> bool:
        """Whether it holds back whole lines, which time alone will settle."""
        return b"\n" in self.held_back and not self.held_back.isspace()

    def stored(self) -> Settings:
        self._note_learnt()
        kept = {name: getattr(self, name) for name in ("name", "path", "start", "learnt")}
        return {**kept, "content": self.content.stored(), "header": self.header.decode("latin-1")}

    @classmethod
    def loaded(cls, stored: Settings) -> Track:
        content, header = Content.loaded(stored["content"]), stored["header"].encode("latin-1")
        return cls(**{**stored, "content": content, "header": header})

    def attach(self, context: Context, tail: Tail, partition: Hashable) -> None:
        """It is to be fed by this tail, from the end of its content."""
        self._note_learnt()
        text = GrowingText(lambda *it: self._layout(context, *it), partition, tail.file.name)
        if self.content.size:
            top = tail.from_top().read(HEAD_BYTES)
            text.resume(
                top[: top.rfind(b"\n") + 1 or None], self.content.size, self.content.lines + 1
            )
        self._text, self.held_back, self._saved_known_to = text, b"", 0

    def feed(self, context: Context, tail: Tail, text: bytes) -> list[Arrived]:
        assert self._text
        if text and tail.size > self._saved_known_to:
            start = context.layouts.no_content(self.name)
            self._saved, self._saved_known_to = context.saved_before(tail.from_top().rest(), start)
        return self._delivered(self._text.feed(text), text)

    def finish(self) -> list[Arrived]:
        """Nothing more is expected, so a last line counts without its end."""
        return self._delivered(self._text.finish(), b"") if self._text else []

    def _delivered(self, arrived: list[Arrived], text: bytes) -> list[Arrived]:
        assert self._text
        size = len(self.held_back) + len(text) - len(self._text.held)
        if size > len(self.held_back):
            size -= len(self.held_back)
            self.content = self.content.extended(self.held_back).extended(memoryview(text)[:size])
            self.held_back = text[size:]
        else:
            self.content = self.content.extended(self.held_back[:size])
            self.held_back = self.held_back[size:] + text
        return [
            it._replace(saved=self._saved) if isinstance(it, Delivery) else it for it in arrived
        ]

    def _note_learnt(self) -> None:
        if self._text and self._text.cutter:
            self.learnt = self._text.cutter.layout.conventions.learnt()

    def _layout(self, context: Context, top: bytes, final: bool) -> TextLayout:
        is_new = not self.content.size
        try:
            layout = context.layouts.of_text(self.name, top)
            self.header = top[: layout.body] if layout.decoder.known else b""
        except UsageError as error:
            if headless := self._under_old_header(context.layouts, top):
                layout, notice = headless, f"{self.name} has no header, so its last one is used"
            elif final:
                layout = context.layouts.unreadable(str(error))
                notice = f"the rows of {self.name} are rejected: {error}"
            else:
                raise
            if is_new:
                context.say(notice)
        layout.conventions.recall(self.learnt)
        return layout

    def _under_old_header(self, layouts: Layouts, top: bytes) -> TextLayout | None:
        """Truncating a table takes its header away."""
        if not self.header:
            return None
        layout = layouts.of_text(self.name, self.header + top)
        return replace(layout, body=0) if layout.decoder.is_row(top.partition(b"\n")[0]) else None
