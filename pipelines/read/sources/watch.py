"""Keeps track of where followed files are, and which of them have changed."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.summaries.envelope import Settings

from . import siblings
from .identity import Followed, Logs
from .listing import File, matching
from .tail import Descriptors, Inode, OverwrittenError, Tail

_LINGER_SECONDS = 30.0  # A server goes on writing to a renamed log until it is told to reopen it.
_DELETED_SECONDS = 2.0
_STALLED_SECONDS = 10.0
_SEARCH_SECONDS = 2.0  # A rotation takes several steps, so its folder is searched for this long.
_CLOCK_SLACK = 2_000_000


class Watch:
    """`files` has those that the inputs name, and for a while their rotated siblings."""

    def __init__(
        self, logs: Logs, is_own: Callable[[File], bool], say: Callable[[str], None]
    ) -> None:
        self.logs, self.source, self.is_own, self.say = (
            logs,
            logs.context.layouts.input,
            is_own,
            say,
        )
        self.files: dict[Inode, Followed] = {}
        self.descriptors, self.outsiders = Descriptors(), siblings.Outsiders()
        # Files whose rows may be in a sibling that was modified since they were, and until when
        # to look.
        self._lost: list[tuple[File, float]] = []

    def stored(self, is_done: Callable[[Followed], bool]) -> Settings:
        numbers = {track: at for at, track in enumerate(self.logs.tracks)}
        files = [
            {
                "file": it.file,
                "verified": it.verified,
                "log": numbers[it.track] if it.track else None,
                "listed": it.is_listed,
                "rotated_from": it.rotated_from,
                "done": is_done(it),
            }
            for it in self.files.values()
        ]
        lost = [file for file, _ in self._lost]
        now = time.time_ns() // 1000
        return {"files": files, "lost": lost, "outsiders": self.outsiders.stored(), "time": now}

    def restore(self, stored: Settings) -> Iterator[Followed]:
        """Gives those that are to be read even if they have not changed."""
        tracks, self.outsiders = list(self.logs.tracks), siblings.Outsiders(stored["outsiders"])
        for it in stored["files"]:
            original = it["rotated_from"] and File.loaded(it["rotated_from"])
            track = None if it["log"] is None else tracks[it["log"]]
            followed = self._add(File.loaded(it["file"]), original, it["listed"])
            followed.verified = it["verified"]
            if track:
                self.logs.presume(followed, track)
                self.logs.start_over(followed)
            if not it["done"]:
                yield followed
        # A path that had no file may have been written and rotated since.
        had = {it.file.path for it in self.files.values() if it.is_listed}
        paths = {os.path.abspath(it): it for it in self.source.paths}
        paths |= {it.path: it.name for it in self._listed().values()}
        unseen = [
            File(path, 0, name, stored["time"]) for path, name in paths.items() if path not in had
        ]
        for file in *map(File.loaded, stored["lost"]), *unseen:
            self._look_for(file)

    def note_outsiders(self) -> None:
        paths = {it.file.path: it.file for it in self.files.values()}
        for folder, shown in {_folder_of(it) for it in paths.values()}:
            for file in siblings.files_in(folder, shown):
                if file.inode not in self.files and paths.keys() & set(
                    siblings.originals_of(file.path)
                ):
                    with suppress(OSError, JobError, OverwrittenError):
                        self.outsiders.add(Tail(self.source, self.descriptors, file))
                    self.descriptors.close(file.inode)

    def note_loss(self, followed: Followed) -> None:
        """What it held may now be in a sibling."""
        self._look_for(
            (followed.rotated_from or followed.file)._replace(modified=followed.verified)
        )

    def scan(self, is_busy: Callable[[Followed], bool]) -> Iterator[Followed]:
        """Gives the files that are new or have changed."""
        listed, beside = self._listed(), _Folders()
        for inode, followed in list(self.files.items()):
            before = followed.file
            file = listed.pop(inode, None)
            followed.is_listed, was_listed = file is not None, followed.is_listed
            if not (file := file or self._find(followed, was_listed, beside)):
                self.note_loss(followed)
                self._drop(followed)
                continue
            if followed.is_listed:
                followed.rotated_from, followed.is_deleted, followed.is_outsider = (
                    None,
                    False,
                    False,
                )
            if followed.is_outsider and not self._lost:
                self._drop(followed)
            elif file != before:
                if (before.size or 0) <= len(followed.track.header if followed.track else b""):
                    # It had no rows, and may have been written and emptied again, or be another.
                    self.note_loss(followed)
                    self.logs.start_over(followed)
                followed.tail.file, followed.changed_at = file, time.monotonic()
                yield followed
            elif not followed.is_listed and not is_busy(followed):
                linger = _DELETED_SECONDS if followed.is_deleted else _LINGER_SECONDS
                if time.monotonic() > followed.changed_at + linger:
                    self._drop(followed)
            elif (
                followed.tail.is_cut_archive
                and time.monotonic() > followed.changed_at + _STALLED_SECONDS
            ):
                self.say(f"{file.name} is cut short: waiting for the rest of it")
        yield from (self._add(file, None, is_listed=True) for file in listed.values())
        if self._lost:
            yield from self._search(beside)

    def _listed(self) -> dict[Inode, File]:
        return {
            file.inode: file
            for path in self.source.paths
            for file in matching(path, lambda error: self.say(str(error)))
            if file.size is not None
            and (file.inode in self.files or file.name == path or not self.is_own(file))
        }

    def _find(self, followed: Followed, was_listed: bool, beside: _Folders) -> File | None:
        """A file that the inputs do not name."""
        file, status = followed.file, self.descriptors.status(followed.file.inode)
        if was_listed:
            followed.rotated_from, followed.changed_at = file, time.monotonic()
            self.note_loss(followed)
        if status and not status.st_nlink:
            if not followed.is_deleted:
                self.note_loss(followed)
            followed.is_deleted = True
            return File.of(file.name, status)._replace(path=file.path)
        with suppress(OSError):
            if (same := File.of(file.name, os.stat(file.path))).inode == file.inode:
                return same
        if not status:  # Its number may have gone to another file, so only its content can find it.
            return None
        moved = beside[_folder_of(file)].get(file.inode)
        return moved or File.of(file.name, status)._replace(path=file.path)

    def _look_for(self, file: File) -> None:
        self._lost.append((file, time.monotonic() + _SEARCH_SECONDS))

    def _search(self, beside: _Folders) -> Iterator[Followed]:
        by_folder: defaultdict[tuple[str, str], dict[str, File]] = defaultdict(dict)
        for lost, _ in sorted(self._lost, key=lambda it: -(it[0].modified or 0)):
            by_folder[_folder_of(lost)][lost.path] = lost
        self._lost = [it for it in self._lost if it[1] > time.monotonic()]
        for folder, lost_at in by_folder.items():
            since = min(it.modified or 0 for it in lost_at.values()) - _CLOCK_SLACK
            for inode, file in beside[folder].items():
                if (
                    inode not in self.files
                    and (file.modified or 0) >= since
                    and not self.is_own(file)
                ):
                    originals = filter(None, map(lost_at.get, siblings.originals_of(file.path)))
                    yield self._add(file, next(originals, None), is_listed=False)
        for followed in self.files.values():
            if followed.copy_of and followed.copy_of not in self.logs.holders:
                yield followed

    def _add(self, file: File, rotated_from: File | None, is_listed: bool) -> Followed:
        followed = Followed(Tail(self.source, self.descriptors, file), file.modified or 0)
        followed.rotated_from, followed.is_listed = rotated_from, is_listed
        self.logs.start_over(followed)
        self.files[file.inode] = followed
        return followed

    def _drop(self, followed: Followed) -> None:
        self.logs.release(followed)
        self.descriptors.close(followed.file.inode)
        del self.files[followed.file.inode]


class _Folders(dict[tuple[str, str], dict[Inode, File]]):
    """Each is listed when it is first asked for."""

    def __missing__(self, folder: tuple[str, str]) -> dict[Inode, File]:
        self[folder] = {file.inode: file for file in siblings.files_in(*folder)}
        return self[folder]


def _folder_of(file: File) -> tuple[str, str]:
    """Its path, and its name as the user knows it."""
    return os.path.dirname(file.path), os.path.dirname(file.name)
