"""Decompression that notices a cut-off or damaged archive, in any of its members."""

import bz2
import lzma
import re
from collections.abc import Callable, Iterator
from compression import zstd
from typing import IO, Protocol, cast

from isal import igzip_lib

from heavyhitters.pipelines.plan.errors import JobError

MAGIC_BYTES = 10
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
_MAGIC_STARTS = b"\x1f\x8b\x08", b"BZh", b"\xfd7z", b"\x28\xb5\x2f"
_INPUT_BYTES = 1 << 18
_DAMAGE = OSError, lzma.LZMAError, zstd.ZstdError, cast(type[Exception], igzip_lib.IsalError)


class _Member(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


_MEMBERS: dict[str, Callable[[], _Member]] = {
    "gzip": lambda: igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP),
    "bz2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
    # As far back as `zstd --long` can reach.
    "zstd": lambda: zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31}),
}


def compression_of(head: bytes) -> str | None:
    found = _MAGIC.match(head)
    return found.lastgroup if found else None


def may_become_archive(head: bytes) -> bool:
    """Whether this is too little of a file that is being written to tell."""
    return len(head) < MAGIC_BYTES and any(it.startswith(head[:3]) for it in _MAGIC_STARTS)


class Decompressor:
    """Unlike the libraries' files, it can wait for more, and never takes damage for the end."""

    def __init__(self, kind: str, name: str) -> None:
        self.kind, self.name = kind, name
        self._member: _Member | None = None
        self._unused = b""

    @property
    def is_whole(self) -> bool:
        """Whether all that it has been given ends with a member."""
        return self._member is None and not self._unused

    def read(self, more: Callable[[int], bytes], size: int) -> bytes:
        """Up to `size` bytes, and fewer only once `more` gives nothing."""
        pieces, wanted = [], size
        while wanted:
            data, self._unused = self._unused, b""
            starved = not data and (self._member is None or self._member.needs_input)
            if starved and not (data := more(_INPUT_BYTES)) and self._member is None:
                break
            if self._member is None and not (data := data.lstrip(b"\0")):  # Tapes pad with zeros.
                continue
            pieces.append(self._decompress(data, wanted))
            wanted -= len(pieces[-1])
            if starved and not data and not pieces[-1]:
                break
        return b"".join(pieces)

    def _decompress(self, data: bytes, size: int) -> bytes:
        member = self._member = self._member or _MEMBERS[self.kind]()
        try:
            output = member.decompress(data, size)
        except _DAMAGE as error:
            raise JobError(f"{self.name} is damaged or cut short: {error}") from None
        if member.eof:
            self._member, self._unused = None, member.unused_data
        return output


def decompressed(file: IO[bytes], kind: str, name: str, size: int) -> Iterator[bytes]:
    """Pieces of at most `size` bytes."""
    decompressor = Decompressor(kind, name)
    yield from iter(lambda: decompressor.read(file.read, size), b"")
    if not decompressor.is_whole:
        raise JobError(f"{name} is damaged or cut short: it ends within a member")
