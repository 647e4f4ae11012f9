"""Decides which log each followed file holds, by its content.

Each log has one *holder*, the file whose rows are delivered. Any other file is compared with all
that has been counted. If it starts with a whole log and has more, it becomes that log's holder. If
it is the start of one, it is a copy, and waits. Otherwise it is a new log.
"""

import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from itertools import chain, islice

from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.pipelines.read.content import Comparison, Content, Known, is_start_of

from .listing import File
from .siblings import are_kin
from .stream import Arrived
from .tail import OverwrittenError, Tail
from .track import Context, Track

_DOUBT_SECONDS = 1.0  # For which a file that may be a copy waits for more evidence.
_MOVE_SECONDS = 5.0  # Within which a rotation brings a log back under its new name.
_FLUSH_SECONDS = 2.0
_MOST_CANDIDATES = 4
_MOST_REMEMBERED = 10_000  # Logs whose files are gone.


class Verdict(Enum):
    HOLDS = "it holds a log, and is to be read on"
    COPY = "it has nothing new so far"
    DOUBTFUL = "it is to be compared again shortly"
    NEW = "it is like no log"


@dataclass(eq=False)
class Followed:
    tail: Tail
    verified: int  # Its time of modification when it last had all that was read of it.
    track: Track | None = None  # The log that it holds, or held when the last run stopped.
    comparison: Comparison[Track] | None = None  # Until it is known to hold one.
    copy_of: Track | None = None
    is_listed: bool = True  # Whether the inputs name it.
    rotated_from: File | None = None  # For one that they do not, the file that it may have been.
    is_deleted: bool = False
    is_unreadable: bool = False
    is_damaged: bool = False
    is_outsider: bool = False  # A sibling that has turned out to be no part of the stream.
    was_emptied: bool = False  # Whether it was seen with less than the log at its path.
    changed_at: float = field(default_factory=time.monotonic)

    @property
    def file(self) -> File:
        return self.tail.file

    @property
    def partition(self) -> str:
        return "{}:{}".format(*self.file.inode)


class Logs:
    def __init__(self, context: Context, tracks: list[Track]) -> None:
        self.context = context
        self.known = Known((track.content, track) for track in tracks)
        self.holders: dict[Track, Followed] = {}
        self.tracks = dict.fromkeys(tracks)  # The oldest first.
        self._loose = OrderedDict.fromkeys(tracks)
        self._unfinished: list[Track] = []
        self._latest_at = {track.path: track for track in tracks}
        self.demoted: list[Followed] = []  # Holders that have become copies, to be read again.

    def start_over(self, followed: Followed) -> None:
        """It is to be compared from its top."""
        named = followed.track or followed.rotated_from or followed.file
        followed.tail, followed.copy_of = followed.tail.from_top(), None
        followed.comparison = Comparison(self.known, self.context.layouts.no_content(named.name))

    def presume(self, followed: Followed, track: Track) -> None:
        """Until its content says otherwise."""
        followed.track, self.holders[track], track.loose_since = track, followed, None
        self._loose.pop(track, None)

    def release(self, followed: Followed) -> None:
        track, followed.track = followed.track, None
        if track:
            del self.holders[track]
            track.loose_since, self._loose[track] = time.monotonic(), None
            if not followed.tail.is_archive:  # Its last line may be cut short.
                self._unfinished.append(track)
            if len(self._loose) > _MOST_REMEMBERED:
                forgotten, _ = self._loose.popitem(last=False)
                del self.tracks[forgotten]
                self.known.remove(forgotten.content, forgotten)
                if self._latest_at.get(forgotten.path) is forgotten:
                    del self._latest_at[forgotten.path]

    def feed(self, followed: Followed, text: bytes) -> list[Arrived]:
        track = followed.track
        assert track
        before = track.content
        arrived = track.feed(self.context, followed.tail, text)
        if followed.tail.is_whole_archive:
            arrived += track.finish()
        self._reindex(track, before)
        return arrived

    def last_lines(self) -> list[Arrived]:
        """The half-written ones of logs that no file has taken up."""
        arrived, now, waiting = [], time.monotonic(), []
        for track in self._unfinished:
            if track.loose_since is not None and now > track.loose_since + _FLUSH_SECONDS:
                before = track.content
                with suppress(JobError):  # It was not text.
                    arrived += track.finish()
                self._reindex(track, before)
            elif track.loose_since is not None:
                waiting.append(track)
        self._unfinished = waiting
        return arrived

    def compare(self, followed: Followed) -> Verdict:
        """Reads its next text. Raises `OverwrittenError` if it has lost the log that it held."""
        was_begun = followed.tail.size > 0
        verdict = self._compare_next(followed, was_begun)
        if verdict is Verdict.NEW and was_begun:
            self.start_over(followed)
            verdict = self._compare_next(followed, False)
            while verdict is Verdict.COPY and not followed.tail.at_end:
                verdict = self._compare_next(followed, False)
        return verdict

    def _compare_next(self, followed: Followed, was_begun: bool) -> Verdict:
        """If it `was_begun` in an earlier turn, it may have passed where logs have since got to."""
        comparison, tail, own = followed.comparison, followed.tail, followed.track
        assert comparison
        comparison.passed = [it for it in comparison.passed if any(self.known.owners(it))]
        comparison.feed(tail.read())
        content = comparison.content
        if own and own.content in comparison.passed and self._has_rows(own):
            self._hold(followed, own)
            return Verdict.HOLDS
        find = self.known.holding if tail.is_whole_archive else self.known.longer_than
        longer = find(content)
        if longer and not tail.at_end:
            followed.copy_of = self._candidates(followed, longer)[0]
            return Verdict.COPY
        if own:
            raise OverwrittenError
        if not content.size:
            followed.was_emptied = True
            return Verdict.COPY
        passed = comparison.passed
        if was_begun:
            passed = [it for it in passed if followed.copy_of and it == followed.copy_of.content]
        verdicts = chain(
            (self._as_start_of(followed, track) for track in self._candidates(followed, longer)),
            (
                self._as_sequel(followed, track)
                for it in reversed(passed)
                for track in self._candidates(followed, it)
            ),
        )
        return next((it for it in verdicts if it is not Verdict.NEW), Verdict.NEW)

    def begin(self, followed: Followed) -> None:
        """It holds a new log."""
        named = followed.rotated_from or followed.file
        track = Track(named.name, named.path, self.context.layouts.no_content(named.name))
        if before := self._latest_at.get(named.path):
            track.header = before.header
        self._latest_at[named.path], self.tracks[track] = track, None
        self._hold(followed, track)

    def _has_rows(self, track: Track) -> bool:
        return track.content != self.context.layouts.no_content(track.name).extended(track.header)

    def _candidates(self, followed: Followed, content: Content | None) -> list[Track]:
        """A few of the logs with this content. Only small ones can be several."""
        tracks = list(islice(self.known.owners(content), _MOST_CANDIDATES)) if content else []
        at_path = self._latest_at.get((followed.rotated_from or followed.file).path)
        return [at_path, *tracks] if at_path and at_path.content == content else tracks

    def _as_start_of(self, followed: Followed, track: Track) -> Verdict:
        assert followed.comparison
        content = followed.comparison.content
        followed.was_emptied |= followed.file.path == track.path
        verdict = self._by_circumstance(followed, track, content.size)
        if content.lines and verdict is not Verdict.COPY:
            return verdict
        followed.copy_of = track
        if content.ends_at_mark:
            return Verdict.COPY
        if _is_fresh(followed):
            return Verdict.DOUBTFUL
        # The marks say nothing of its last lines, but the log's own file can.
        is_copy = content.lines > 0
        if holder := self.holders.get(track):
            with suppress(OSError, JobError, OverwrittenError):
                start = self.context.layouts.no_content(track.name)
                is_copy = is_start_of(content, holder.tail.from_top().rest(), start)
        return Verdict.COPY if is_copy else Verdict.NEW

    def _as_sequel(self, followed: Followed, track: Track) -> Verdict:
        """It has all of a log, and holds that from now on unless it has nothing to add."""
        comparison = followed.comparison
        assert comparison
        if not self._has_rows(track) and not _has_half_row(followed, track):
            return Verdict.NEW
        verdict = self._by_circumstance(followed, track, track.content.size)
        if verdict is not Verdict.COPY:
            return verdict
        if (holder := self.holders.get(track)) and not holder.is_deleted:
            is_whole = followed.tail.is_whole_archive and comparison.content != track.content
            has_more = is_whole or comparison.content.size > track.size_read
            if not has_more or (holder.is_listed and not followed.is_listed):
                followed.copy_of = track
                return Verdict.COPY
        self._take_over(followed, track)
        return Verdict.HOLDS

    def _by_circumstance(self, followed: Followed, track: Track, size: int) -> Verdict:
        """Lines with little variety agree by chance, and need a rotation to bear them out."""
        assert followed.comparison
        if followed.comparison.is_telling(size):
            return Verdict.COPY
        path, holder = followed.file.path, self.holders.get(track)
        if followed.is_deleted and (are_kin(track.path, path) or are_kin(path, track.path)):
            # The log's holder is what replaced it.
            return Verdict.COPY
        if not are_kin(path, track.path) or (followed.was_emptied and path == track.path):
            return Verdict.NEW
        if holder and not holder.is_deleted:  # It may be about to be truncated or removed.
            return Verdict.DOUBTFUL if path != track.path and _is_fresh(followed) else Verdict.NEW
        is_recent = (
            track.loose_since is None or time.monotonic() < track.loose_since + _MOVE_SECONDS
        )
        return Verdict.COPY if is_recent else Verdict.NEW

    def _take_over(self, followed: Followed, track: Track) -> None:
        comparison, holder = followed.comparison, self.holders.get(track)
        assert comparison
        self._hold(followed, track)
        if holder:
            holder.track, tail = None, holder.tail
            was_read = holder.comparison is None and comparison.varied_from is not None
            self.start_over(holder)
            holder.copy_of = track
            self.demoted.append(holder)
            if was_read:  # Mirrors may take turns, and should not be read from the top each time.
                with suppress(OSError, JobError, OverwrittenError):
                    holder.tail = tail.back_at(track.content.size)
                    holder.comparison = Comparison(
                        self.known, track.content, comparison.varied_from
                    )

    def _hold(self, followed: Followed, track: Track) -> None:
        tail = followed.tail.back_at(track.content.size)
        tail.at_end = False
        track.attach(self.context, tail, followed.partition)
        followed.tail, followed.comparison, followed.copy_of = tail, None, None
        followed.was_emptied = False
        self.presume(followed, track)

    def _reindex(self, track: Track, before: Content) -> None:
        if track.content != before:
            self.known.remove(before, track)
            self.known.add(track.content, track)


def _has_half_row(followed: Followed, track: Track) -> bool:
    """A header says nothing about which log a file holds, but half a first row does."""
    if not track.held_back:
        return False
    top = followed.tail.from_top().read(track.size_read)
    return top[: track.size_read].endswith(track.held_back)


def _is_fresh(followed: Followed) -> bool:
    return time.monotonic() < followed.changed_at + _DOUBT_SECONDS
