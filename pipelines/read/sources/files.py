"""Reads a piece of a file, so that the pieces together hold each row exactly once.

A piece of text runs from the last row end at or before its start to the last one at or before
its stop. A file that can only be read in order falls whole to its first piece.
"""

import io
import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import IO, cast

from heavyhitters.pipelines.plan import limits
from heavyhitters.pipelines.plan.errors import JobError, UsageError
from heavyhitters.pipelines.plan.formats import is_binary
from heavyhitters.pipelines.plan.input import STANDARD_INPUT, Input
from heavyhitters.pipelines.read.accounts import Accounts
from heavyhitters.pipelines.read.fields.conventions import Conventions
from heavyhitters.pipelines.read.layout import HEAD_BYTES, BinaryLayout, Layouts, TextLayout
from heavyhitters.pipelines.read.rows import Block, Rows
from heavyhitters.pipelines.read.select import Selection
from heavyhitters.pipelines.storage import is_local, open_file

from .ahead import read_ahead
from .compression import MAGIC_BYTES, compression_of, decompressed
from .listing import File
from .pieces import PACKED, Piece
from .saved_parts import blocks_of, parts_of
from .text import BLOCK_BYTES, HOLE, TOO_LONG, Cutter, Transcoder

type Layout = TextLayout | BinaryLayout
type Progress = Callable[[int], None]  # Hears how many bytes of the file each step took.

_LOOK_BACK = 1 << 12
_LEAST_ROWS = 1000


def read_piece(
    layouts: Layouts,
    piece: Piece,
    selection: Selection | None,
    layout: Layout | None = None,
    advance: Progress = lambda _: None,
) -> Iterator[tuple[Rows, Conventions]]:
    """Only a whole file can do without the `layout` that `settle_layout` gives."""
    blocks = _decoded(layouts, piece, layout, advance, selection)
    top = [] if layout else _study(blocks, selection)
    for rows, found in chain(top, blocks):
        yield rows, found.conventions


def settle_layout(layouts: Layouts, file: File, selection: Selection | None) -> Layout:
    """What reading the file whole would infer."""
    with closing(_decoded(layouts, Piece(file, 0, file.size or 0), None, lambda _: None)) as blocks:
        top = _study(blocks, selection)
    return top[0][1] if top else _layout(layouts, file)


def _study(
    blocks: Iterator[tuple[Rows, Layout]], selection: Selection | None
) -> list[tuple[Rows, Layout]]:
    """Settles the conventions from the first blocks, and from more while they are in doubt."""
    if not selection or not selection.has_conventions:
        return []
    top, looked = [], 0
    for rows, layout in blocks:
        selection.select(rows, layout.conventions, Accounts())
        top.append((rows, layout))
        looked += rows.size
        if looked >= (limits.LOOK_AHEAD_ROWS if layout.conventions.in_doubt else _LEAST_ROWS):
            break
    if top:
        top[0][1].conventions.settle()
    return top


def _decoded(
    layouts: Layouts,
    piece: Piece,
    layout: Layout | None,
    advance: Progress,
    selection: Selection | None = None,
) -> Generator[tuple[Rows, Layout]]:
    _, size, name, modified, _ = piece.file
    with _open(piece.file) as file:
        head = file.read(MAGIC_BYTES)
        packed = compression_of(head)
        if is_binary(layouts.input.format_of(name, head)):
            if size is None or packed:
                raise UsageError(f"{name}: Parquet and Avro need --format on a pipe, and no gzip")
            layout = (
                layout
                if isinstance(layout, BinaryLayout)
                else layouts.of_binary(name, head, modified)
            )
            for start, stop, is_saved in parts_of(piece.start, piece.stop, piece.saved):
                file.seek(0)
                for rows in layout.read(file, start, stop):
                    rows.saved = is_saved
                    yield rows, layout
            advance(piece.stop - piece.start)
            return
        if not packed and name.endswith(PACKED) and len(head) < MAGIC_BYTES:
            raise JobError(f"{name} is damaged or cut short")
        if size and not packed and layouts.input.is_utf8 and not head.startswith(HOLE):
            top = b""
            if not isinstance(layout, TextLayout):
                top = head + file.read(min(size, HEAD_BYTES))
                layout = layouts.of_text(name, top, modified)
            if (piece.start, piece.stop) == (0, len(top)) and len(top) == size:
                advance(size)
                blocks = _blocks(Cutter(layout, name), iter([top]), to_the_end=True)
            elif layout.decoder.splits:
                blocks = _range(Cutter(layout, name), piece, file, advance)
            elif piece.start == 0:
                whole = piece._replace(stop=size)
                blocks = read_ahead(_range(Cutter(layout, name), whole, file, advance))
            else:
                return
        elif piece.start == 0:
            rewound = cast(IO[bytes], _Rewound(head, file, size, advance))
            top, rest = _split_top(text_of(layouts.input, name, rewound, packed))
            if not isinstance(layout, TextLayout):
                layout = layouts.of_text(name, top, modified)
            rest = read_ahead(rest) if len(top) >= HEAD_BYTES else rest
            blocks = _blocks(Cutter(layout, name), chain([top], rest), to_the_end=True)
        else:
            return
        for block in blocks:
            if piece.saved and selection:
                for part in blocks_of(block, piece.saved, layout, selection):
                    yield layout.decode(part), layout
            elif len(block.data):
                yield layout.decode(block), layout


def field_names(layouts: Layouts, file: File) -> tuple[Sequence[str], list[str]]:
    """The fields that a file declares, and the wanted ones that it has none of.

    Only Parquet and Avro can lack any. For other formats that is an error.
    """
    layout = _layout(layouts, file)
    if isinstance(layout, TextLayout):
        return layout.decoder.known, []
    list(read_piece(layouts, Piece(file, 0, 0), None, layout))
    there = {*layout.decoder.present, *layout.folders}
    wanted = layouts.wanted.among([*layout.decoder.known, *layout.folders])
    return layout.decoder.known, [name for name in wanted if name not in there]


def text_of(source: Input, name: str, file: IO[bytes], packed: str | None) -> Iterator[bytes]:
    """The whole file as pieces of UTF-8."""
    pieces = iter(lambda: file.read(BLOCK_BYTES), b"")
    if packed:
        pieces = decompressed(file, packed, name, BLOCK_BYTES)
    return filter(None, map(Transcoder(source, name), chain(pieces, [b""])))


def content_of(source: Input, file: File) -> Iterator[bytes]:
    """What a file is known by: its text, or the bytes of a binary format."""
    with _open(file) as opened:
        head = opened.read(MAGIC_BYTES)
        listed = cast(IO[bytes], _Rewound(head, opened, file.size, lambda _: None))
        if is_binary(source.format_of(file.name, head)):
            yield from iter(lambda: listed.read(BLOCK_BYTES), b"")
        else:
            yield from text_of(source, file.name, listed, compression_of(head))


def _open(listed: File) -> IO[bytes]:
    """A file is opened for each piece and pass, and must be the same one each time."""
    if listed.path == STANDARD_INPUT:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    file = open_file(listed.path)
    if listed.size and any(listed.inode):
        now = File.of(listed.path, os.fstat(file.fileno()))
        # Another machine may number the same file otherwise.
        is_another = now.inode[1] != listed.inode[1] and now.modified != listed.modified
        if is_another or (now.size or 0) < listed.size:
            file.close()
            raise JobError(f"{listed.name} was rotated while it was being read: run the job again")
    return file


def _layout(layouts: Layouts, source: File) -> Layout:
    with open_file(source.path) as file:
        head = file.read(MAGIC_BYTES)
        if is_binary(layouts.input.format_of(source.name, head)):
            return layouts.of_binary(source.name, head, source.modified)
        file.seek(0)
        top, _ = _split_top(text_of(layouts.input, source.name, file, compression_of(head)))
        return layouts.of_text(source.name, top, source.modified)


def _split_top(pieces: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    top = b""
    while len(top) < HEAD_BYTES and (more := next(pieces, None)):
        top += more
    return top, pieces


def _range(cutter: Cutter, piece: Piece, file: IO[bytes], advance: Progress) -> Iterator[Block]:
    if piece.start > cutter.layout.body:
        cutter.resume(_row_start(cutter, file, piece.start))

    def pieces(at: int) -> Iterator[bytes]:
        while at < piece.stop:
            # On disk, reading the start of a row again is cheaper than joining it to a block.
            again = 0
            if is_local(piece.file.path):
                again, cutter.pending = len(cutter.pending), b""
            file.seek(at - again)
            data = file.read(again + min(BLOCK_BYTES, piece.stop - at))
            if len(data) <= again:
                raise JobError(f"{piece.file.name} became shorter while it was being read")
            at += len(data) - again
            advance(len(data) - again)
            yield data

    return _blocks(cutter, pieces(cutter.offset), piece.stop == piece.file.size)


def _row_start(cutter: Cutter, file: IO[bytes], at: int) -> int:
    """Looks ever further back until the format is sure where a row ended."""
    layout, reach = cutter.layout, _LOOK_BACK
    while True:
        start = max(at - reach, layout.body)
        file.seek(start)
        data, decoder = layout.tidy(file.read(at - start)), layout.decoder
        end = decoder.last_row_end(data) if start == layout.body else decoder.certain_row_end(data)
        if end is not None:
            return start + end
        if reach > limits.ROW_BYTES and b"\n" not in data:
            raise JobError(f"{cutter.name}, before byte {at}: {TOO_LONG}")
        # The fourth try is just past the longest row, which settles a file that has no quotes.
        reach = reach * 16 if reach < limits.ROW_BYTES >> 4 else reach + limits.ROW_BYTES


def _blocks(cutter: Cutter, pieces: Iterator[bytes], to_the_end: bool) -> Iterator[Block]:
    for data in pieces:
        yield cutter.feed(data)
        if len(cutter.pending) > limits.ROW_BYTES:
            cause = " (is a quote never closed?)" if b"\n" in cutter.pending else ""
            raise JobError(f"{cutter.name}, {cutter.position}: {TOO_LONG}{cause}")
    if to_the_end and cutter.pending:
        yield cutter.take(len(cutter.pending))


class _Rewound(io.RawIOBase):
    """A file with its first bytes put back, for a pipe cannot seek. It ends where it was listed."""

    def __init__(self, head: bytes, file: IO[bytes], size: int | None, advance: Progress) -> None:
        self._head, self._file, self._advance = head, file, advance
        self._left = size or sys.maxsize  # Files such as those in /proc are listed as empty.

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        data, self._head = self._head + self._file.read(size - len(self._head)), b""
        data = data[: self._left]
        self._left -= len(data)
        self._advance(len(data))
        return data
