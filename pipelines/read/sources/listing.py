"""Finds the files that inputs name."""

import glob
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from apache_beam.io.filesystem import BeamIOError
from apache_beam.io.filesystems import FileSystems

from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.pipelines.plan.input import STANDARD_INPUT
from heavyhitters.pipelines.storage import is_local

# What marks a table whose folder also holds files that are not part of it.
_TABLES = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_ICEBERG = re.compile(r"(^|/)metadata/[^/]*\.metadata\.json$")
_HIDDEN = ".", "_"
_WILDCARD = re.compile(r"[*?[]")


class File(NamedTuple):
    path: str
    size: int | None  # None for a pipe.
    name: str  # As the user knows it.
    modified: int | None = None  # In microseconds.
    inode: tuple[int, int] = 0, 0  # With its device.

    @classmethod
    def of(cls, name: str, status: os.stat_result) -> File:
        if not stat.S_ISREG(status.st_mode):
            return cls(os.path.abspath(name), None, name)
        modified, inode = status.st_mtime_ns // 1000, (status.st_dev, status.st_ino)
        return cls(os.path.abspath(name), status.st_size, name, modified, inode)

    @classmethod
    def loaded(cls, stored: tuple[str, int, str, int, Sequence[int]]) -> File:
        device, number = stored[4]
        return cls(stored[0], stored[1], stored[2], stored[3], (device, number))


def is_pattern(path: str) -> bool:
    return bool(_WILDCARD.search(path))


def list_files(inputs: Sequence[str], is_own: Callable[[File], bool]) -> list[File]:
    """Every file once, in order of input and then of name, but for those the job writes itself."""
    files: dict[object, File] = {}
    for pattern in inputs:
        found = [file for file in matching(pattern) if file.name == pattern or not is_own(file)]
        if not found:
            reason = "the folder holds no files" if os.path.isdir(pattern) else "no such file"
            raise JobError(f"{pattern}: {reason}")
        _refuse_tables([file for file in found if file.name != pattern])
        for file in found:
            files.setdefault(file.inode if any(file.inode) else file.path, file)
    return list(files.values())


def check_exist(inputs: Sequence[str]) -> None:
    """A pattern may find its files later, but a name that finds none is a mistake."""
    for path in inputs:
        if path != STANDARD_INPUT and not is_pattern(path) and not os.path.exists(path):
            raise JobError(f"{path}: no such file")


def _fail(error: JobError) -> None:
    raise error from None


def matching(pattern: str, unreadable: Callable[[JobError], None] = _fail) -> list[File]:
    """Names that start with `.` or `_` are found only by a pattern that spells that out."""
    if pattern == STANDARD_INPUT:
        return [File(STANDARD_INPUT, None, "standard input")]
    return sorted(_local(pattern, unreadable) if is_local(pattern) else _remote(pattern))


def _local(pattern: str, unreadable: Callable[[JobError], None]) -> Iterator[File]:
    paths = [pattern]
    if not os.path.exists(pattern):
        found, parts = glob.glob(pattern, recursive=True), _parts(pattern)
        paths = [path for path in found if _matches(parts, _parts(path))]
        paths = [path for path in paths if "**" not in parts[-1:] or not os.path.isdir(path)]
    seen = set()
    while paths:
        path = paths.pop()
        try:
            status = os.stat(path)
            if not stat.S_ISDIR(status.st_mode):
                yield File.of(path, status)
            elif (status.st_dev, status.st_ino) not in seen:  # A link may lead back to it.
                seen.add((status.st_dev, status.st_ino))
                names = (name for name in os.listdir(path) if not name.startswith(_HIDDEN))
                paths += [os.path.join(path, name) for name in names]
        except FileNotFoundError:  # Rotated away since it was listed.
            continue
        except OSError as error:
            unreadable(JobError(f"cannot read {path}: {error.strerror}"))


def _remote(pattern: str) -> list[File]:
    """As on disk, which is not what Beam's own patterns mean."""
    objects, parts = _objects(_WILDCARD.split(pattern)[0]), _parts(pattern)
    if named := [file for file in objects if file.path == pattern]:
        return named
    return [file for file in objects if _matches([*parts, "**"], _parts(file.path))]


def _objects(prefix: str) -> list[File]:
    try:
        found = FileSystems.match([f"{prefix}**"])[0].metadata_list
    except (BeamIOError, ValueError, ImportError) as error:
        raise JobError(f"cannot list {prefix}: {error}") from None
    return [
        File(it.path, it.size_in_bytes, it.path, int(it.last_updated_in_seconds * 1e6) or None)
        for it in found
        if not it.path.endswith("/")
    ]


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def _matches(pattern: Sequence[str], names: Sequence[str]) -> bool:
    if not pattern or not names:
        return not names and all(part == "**" for part in pattern)
    part, name = pattern[0], names[0]
    shown = not name.startswith(_HIDDEN) or part.startswith(_HIDDEN)
    if part == "**":
        return _matches(pattern[1:], names) or (shown and _matches(pattern, names[1:]))
    return shown and fnmatchcase(name, part) and _matches(pattern[1:], names[1:])


def _refuse_tables(files: Sequence[File]) -> None:
    @cache
    def table_at(folder: str) -> str | None:
        for marker, kind in _TABLES.items():
            path = f"{folder}/{marker}/"
            if os.path.isdir(path) if is_local(path) else _objects(path):
                return f"{folder} is a {kind} table"
        above, _, name = folder.rpartition("/")
        return table_at(above) if "=" in name else None

    for file in files:
        table = f"{file.name} is of an Iceberg table" if _ICEBERG.search(file.path) else None
        if file.path.endswith(".parquet"):
            table = table_at(file.path.rpartition("/")[0])
        if table:
            raise JobError(
                f"{table}, whose files may hold rows that were since removed or rewritten: "
                "export it, or name its current files"
            )
