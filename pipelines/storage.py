"""Files, through Beam's file systems."""

import fcntl
import io
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, cast

from apache_beam.io.filesystem import CompressionTypes
from apache_beam.io.filesystems import FileSystems

from .plan.errors import JobError

_RAW = CompressionTypes.UNCOMPRESSED
_DRAFT = re.compile(r"\..+\.[0-9a-f]{8}\.part")


def is_local(path: str) -> bool:
    return "://" not in path


def resolved(path: str) -> str:
    """Workers have another working folder, and Beam does not know file://."""
    path = path.removeprefix("file://")
    return os.path.abspath(path) if is_local(path) else path


def real(path: str) -> str:
    """The same for every name of a folder."""
    return os.path.realpath(path) if is_local(path) else path.rstrip("/")


def join(folder: str, *names: str) -> str:
    return str(FileSystems.join(folder, *names))


def exists(path: str) -> bool:
    return bool(FileSystems.exists(path))


def hidden_beside(path: str, ending: str) -> str:
    folder, name = FileSystems.split(path)
    return join(folder, f".{name}.{ending}")


def open_file(path: str) -> IO[bytes]:
    try:
        if is_local(path):
            return open(path, "rb")
        # Beam's own buffer would fetch 16 MiB of an object after every seek.
        raw = FileSystems.open(path, compression_type=_RAW).detach()
        return cast(IO[bytes], io.BufferedReader(raw))
    except OSError as error:
        raise JobError(f"cannot read {path}: {error.strerror or error}") from None


def read_file(path: str) -> bytes:
    with open_file(path) as file:
        return file.read()


def write_whole(path: str, pieces: Iterable[bytes], durably: bool = False) -> None:
    """The file appears complete or not at all, and replaces any that was there."""
    draft = hidden_beside(path, f"{uuid.uuid4().hex[:8]}.part")
    try:
        with FileSystems.create(draft, compression_type=_RAW) as file:
            for piece in pieces:
                file.write(piece)
            if path.startswith("s3://") and not file.tell():
                file.raw._uploader._write_to_s3(b"")  # S3 needs one part, and Beam would send none.
            if durably and is_local(path):
                file.flush()
                os.fsync(file.fileno())
        move(draft, path)
    except BaseException as error:
        remove(draft)
        if isinstance(error, OSError):
            raise JobError(f"cannot write {path}: {error.strerror or error}") from None
        raise


def move(source: str, target: str) -> None:
    if is_local(target):
        os.replace(source, target)
    else:
        FileSystems.rename([source], [target])


def remove(path: str) -> bool:
    """Removes a file or a folder, and says whether there was one."""
    paths = [path] if exists(path) else [] if is_local(path) else _below(path)
    if paths:
        FileSystems.delete(paths)
    return bool(paths)


def remove_drafts(folder: str) -> None:
    """Those that a killed job left. No other job may be writing there."""
    for name in filter(_DRAFT.fullmatch, names_in(folder)):
        remove(join(folder, name))


def names_in(folder: str) -> list[str]:
    """Of the files and folders directly in it, if it exists."""
    if is_local(folder):
        return sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    start = len(folder.rstrip("/")) + 1
    return sorted({path[start:].partition("/")[0] for path in _below(folder)} - {""})


def _below(folder: str) -> list[str]:
    return [it.path for it in FileSystems.match([join(folder, "**")])[0].metadata_list]


@contextmanager
def locked(folder: str, wait: bool = True) -> Iterator[bool]:
    """Says whether it got the folder's lock, which ends with the process at the latest.

    An object store has no locks, and neither has a folder that does not exist.
    """
    if not is_local(folder) or not os.path.isdir(folder):
        yield True
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            got_it = True
        except BlockingIOError:
            got_it = False
        yield got_it
    finally:
        os.close(descriptor)


def make_folder(path: str) -> None:
    try:
        if is_local(path):
            os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise JobError(f"cannot write {path}: {error.strerror}") from None
