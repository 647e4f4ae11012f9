"""Chooses a file's decoder, and pairs it with the selector for its rows."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from heavyhitters.summaries.spans import as_bytes

from .fields.select import Selector, fields_used
from .formats import FORMATS, format_of
from .formats.base import Block, FileDecoder, Rows, TextDecoder
from .job import Job


class Reading(NamedTuple):
    decoder: TextDecoder
    selector: Selector


def format_for(job: Job, source: str, head: bytes) -> str:
    return "pattern" if job.pattern else job.format or format_of(source, head)


def is_binary(name: str) -> bool:
    return name in FORMATS and FORMATS[name].magic is not None


def file_decoder(job: Job, source: str, head: bytes) -> FileDecoder:
    decoder: FileDecoder = _decoder_class(job, source, head)(fields_used(job), source)
    return decoder


def text_reading(job: Job, source: str, head: bytes) -> Reading:
    """`head` is the first bytes of the file, as UTF-8."""
    wanted: Sequence[str] = fields_used(job)
    decoder: TextDecoder = _decoder_class(job, source, head)(job, wanted, source, head)
    sample = partial(_sample, decoder, source, head)
    return Reading(decoder, Selector(job, sample, decoder.suggests_decimal_comma))


def _decoder_class(job: Job, source: str, head: bytes) -> Any:
    return import_module(f".formats.{format_for(job, source, head)}", __package__).Decoder


def _sample(decoder: TextDecoder, source: str, head: bytes) -> Rows:
    body = head[decoder.body :]
    return decoder.decode(Block(as_bytes(body)[: decoder.last_row_end(body)], source))
