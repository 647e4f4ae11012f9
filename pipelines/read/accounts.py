"""Accounts for every row: read = counted + filtered + rejected + late."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from json.encoder import encode_basestring_ascii as _json_text
from typing import NamedTuple

import numpy as np

from heavyhitters.pipelines.plan.errors import JobError
from heavyhitters.pipelines.plan.units import NEVER
from heavyhitters.summaries.columns.jit import Array

from .names import unknown_field
from .rows import Fault, Rows

SHOWN = 5


class Reject(NamedTuple):
    source: str
    position: str
    reason: str
    row: str

    def as_json(self) -> str:
        source, position, reason, row = map(_json_text, self)
        return f'{{"source": {source}, "position": {position}, "reason": {reason}, "row": {row}}}\n'

    def __str__(self) -> str:
        row = self.row if len(self.row) <= 120 else self.row[:117] + "..."
        return f"{self.source}, {self.position}: {self.reason}: {row}"


@dataclass
class RowCounts:
    read: int = 0
    filtered: int = 0
    rejected: int = 0
    late: int = 0
    unmatched: int = 0  # Of the rows filtered, those that `--pattern` left out.
    saved_before: int = 0  # Of the rows counted, those that the saved folder had already.
    latest: int = NEVER  # The greatest time counted.
    reasons: Counter[str] = field(default_factory=Counter)
    examples: list[Reject] = field(default_factory=list)
    # In formats with no header, a mistyped field shows only by never turning up.
    fields_found: set[str] = field(default_factory=set)
    fields_absent: set[str] = field(default_factory=set)
    fields_sampled: dict[str, None] = field(default_factory=dict)

    def merge(self, other: RowCounts) -> None:
        self.read += other.read
        self.filtered += other.filtered
        self.rejected += other.rejected
        self.late += other.late
        self.unmatched += other.unmatched
        self.saved_before += other.saved_before
        self.latest = max(self.latest, other.latest)
        self.reasons += other.reasons
        self.examples = (self.examples + other.examples)[:SHOWN]
        self.fields_found |= other.fields_found
        self.fields_absent |= other.fields_absent
        self.fields_sampled = self.fields_sampled or other.fields_sampled

    def misreading(self) -> JobError | None:
        """What shows that the input is not as the user thinks."""
        if self.unmatched and self.unmatched == self.read:
            return JobError(f"none of {self.read:,} lines matches --pattern")
        missing = sorted(self.fields_absent - self.fields_found)
        if missing and self.fields_sampled:
            return unknown_field(missing[0], list(self.fields_sampled), "the input")
        return None

    def check(self, max_rejected: float) -> None:
        """Raises if a report on these rows would mislead."""
        if error := self.misreading():
            raise error
        if self.rejected > max_rejected * self.read:
            ((reason, _),) = self.reasons.most_common(1)
            like = next((it for it in self.examples if it.reason == reason), self.examples[0])
            cause = like if like.reason == reason else f"{reason}; the first is {like}"
            raise JobError(
                f"{self.rejected:,} of {self.read:,} rows were rejected, over --max_rejected "
                f"{max_rejected:g}, so there is no report. Most are like this: {cause}"
            )

    def totals(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("read", "filtered", "rejected", "late")}

    @classmethod
    def of_totals(cls, totals: dict[str, int]) -> RowCounts:
        return cls(totals["read"], totals["filtered"], totals["rejected"], totals["late"])

    def __str__(self) -> str:
        return (
            f"{self.read:,} rows read, {self.filtered:,} filtered, "
            f"{self.rejected:,} rejected, {self.late:,} late"
        )


@dataclass
class Accounts:
    """One worker's row counts, and its rejects until they are passed on."""

    keeps_rejects: bool = False
    strict: bool = False  # Whether a fatal fault ends the job.
    counts: RowCounts = field(default_factory=RowCounts)
    rejects: list[Reject] = field(default_factory=list)

    def merge(self, other: Accounts) -> None:
        self.counts.merge(other.counts)
        self.rejects += other.rejects

    def note_read(self, rows: Rows) -> None:
        counts = self.counts
        counts.read += rows.size
        counts.unmatched += 0 if rows.unmatched is None else int(rows.unmatched.sum())
        if rows.size:
            counts.fields_found |= rows.fields.keys() - rows.absent
        counts.fields_absent |= rows.absent
        counts.fields_sampled = counts.fields_sampled or dict.fromkeys(rows.sampled)

    def reject(self, rows: Rows, faults: Sequence[Fault]) -> Array:
        """Rejects each row for the first of its faults, and gives those rows."""
        if not faults:
            return np.arange(0)
        places, firsts = np.unique(np.concatenate([it.rows for it in faults]), return_index=True)
        which = np.repeat(np.arange(len(faults)), [len(it.rows) for it in faults])[firsts]
        for number, count in enumerate(np.bincount(which).tolist()):
            if count and faults[number].fatal and self.strict:
                ((position, text),) = rows.describe(places[which == number][:1])
                raise JobError(str(Reject(rows.source, position, faults[number].reason, text)))
            self.counts.reasons[faults[number].reason] += count
        self.counts.rejected += len(places)
        self.set_aside(rows, places, [fault.reason for fault in faults], which)
        return places

    def reject_unread(self, reject: Reject) -> None:
        """Records a row that never reached a decoder."""
        self.counts.merge(RowCounts(read=1, rejected=1, examples=[reject]))
        if self.keeps_rejects:
            self.rejects.append(reject)

    def set_aside(self, rows: Rows, places: Array, reasons: Sequence[str], which: Array) -> None:
        """Records rows, in order, each with the reason that `which` picks."""
        shown = SHOWN - len(self.counts.examples)
        if not shown and not self.keeps_rejects:
            return
        described = rows.describe(places if self.keeps_rejects else places[:shown])
        rejects = [
            Reject(rows.source, position, reasons[reason], text)
            for (position, text), reason in zip(described, which.tolist(), strict=False)
        ]
        self.counts.examples += rejects[:shown]
        if self.keeps_rejects:
            self.rejects += rejects
