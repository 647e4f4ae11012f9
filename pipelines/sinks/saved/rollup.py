"""Saved panes as the input of `rollup` and `count`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from heavyhitters.pipelines import storage
from heavyhitters.pipelines.engine.keys import stored_keys
from heavyhitters.pipelines.engine.rankings import rankings_of
from heavyhitters.pipelines.engine.summariser import HELD_BYTES, Counting
from heavyhitters.pipelines.plan.errors import JobError, UsageError
from heavyhitters.pipelines.plan.fields import join_fields
from heavyhitters.pipelines.plan.output import Saving
from heavyhitters.pipelines.plan.query import Query
from heavyhitters.pipelines.plan.units import END, NEVER, show_duration, show_moment
from heavyhitters.pipelines.plan.windowing import Windowing
from heavyhitters.pipelines.read.accounts import RowCounts
from heavyhitters.pipelines.read.sources.listing import matching
from heavyhitters.summaries.envelope import Settings
from heavyhitters.summaries.grouped.table import SummaryTable

from . import records, staging
from .definition import check_belongs, saved_windowing
from .overlap import Overlap, overlap, same_data
from .segments import Saved, Segment, definition_of, load


class Contents(NamedTuple):
    definition: Settings
    panes: dict[int, list[Segment]]  # By their start, in order.

    @classmethod
    def of(cls, folders: Sequence[str]) -> Contents:
        saves = _saves(folders)
        saved: Settings = {}
        for segments in saves.values():
            path, definition = definition_of(segments)
            check_belongs(path, definition, saved)
            saved |= definition
        by_start = defaultdict(list)
        for segment in _without_reruns(saves):
            by_start[segment.start].append(segment)
        return cls(saved, dict(sorted(by_start.items())))

    def needed_by(self, windowing: Windowing) -> list[list[Segment]]:
        since = NEVER if windowing.from_ is None else windowing.previous(windowing.from_)
        until = END if windowing.to is None else windowing.to
        _check_range(windowing, saved_windowing(self.definition), self.panes.keys())
        return [it for start, it in self.panes.items() if since <= start < until]


def _saves(folders: Sequence[str]) -> dict[str, list[Segment]]:
    """By the folder that holds them."""
    saves: defaultdict[str, dict[Segment, None]] = defaultdict(dict)
    for folder in folders:
        with staging.settled(folder):
            paths = [file.path for file in matching(folder) if file.path.endswith(".hh")]
        if not paths:
            raise JobError(f"{folder} holds no saved summaries")
        for path in paths:
            saves[path.rpartition("/")[0]][Segment.at(path)] = None
    return {folder: list(segments) for folder, segments in saves.items()}


def _without_reruns(saves: dict[str, list[Segment]]) -> Iterator[Segment]:
    """Leaves out the runs whose input an earlier folder has, by what their records say."""
    earlier: list[records.Entry] = []
    for folder, segments in saves.items():
        runs = set(records.runs_in(folder) if len(saves) > 1 else ()) - {it.run for it in earlier}
        whole, added, reruns = {it.content for it in earlier if not it.start}, [], set()
        for run in sorted(runs):
            entries = records.entries_of(folder, [run])
            if {it.content for it in entries} <= whole:
                reruns.add(run)
            else:
                added += entries
        if pair := records.sharing_rows(added, earlier):
            raise JobError(
                f"{folder} and an earlier folder both hold rows of {pair[0].path}, and adding them "
                "would count rows twice: leave one out, or save both inputs to one folder"
            )
        earlier += added
        yield from (segment for segment in segments if segment.run not in reruns)


def as_saved(query: Query, saved: Settings) -> tuple[Query, Saving]:
    """The query with the fields and sizes that the saves have."""
    rankings = [saved["key"]] if isinstance(saved["key"][0], str) else saved["key"]
    keys = tuple(map(join_fields, rankings))
    shown = tuple(map(join_fields, query.rankings))
    for key in set(shown) - set(keys):
        raise UsageError(f"no ranking by {key} was saved, only by {' and by '.join(keys)}")
    query = replace(query, key=keys, shown=shown, by=tuple(saved["by"]), weight=saved["weight"])
    query = replace(query, capacity=saved["capacity"], prefixes=saved.get("prefixes"))
    query = replace(query, shown=_able_to_look_up(query))
    return query, Saving(sketch_width=saved["sketch"][0], sketch_depth=saved["sketch"][1])


def _able_to_look_up(query: Query) -> tuple[str, ...]:
    """Of the rankings that are shown, those whose keys are shaped like the ones asked."""
    able, refusals = [], []
    for key in query.shown or query.key:
        try:
            stored_keys(query, query.key.index(key), query.asked)
            able.append(key)
        except UsageError as error:
            refusals.append(error)
    if not able:
        raise refusals[0]
    return tuple(able)


def _check_range(windowing: Windowing, saved: Windowing, starts: Collection[int]) -> None:
    edges = {
        flag: at
        for flag, at in (("--from", windowing.from_), ("--to", windowing.to))
        if at is not None
    }
    if not saved.window and (edges or windowing.window):
        raise UsageError("these summaries were saved without --window, so they hold no times")
    if windowing.calendar or saved.calendar:
        for start in starts if windowing.window else ():
            if windowing.end_of_pane(windowing.pane_of(start)) < saved.end_of(start):
                raise UsageError(f"that would cut {_described(saved, start)}")
    elif windowing.window and windowing.pane % saved.pane:
        raise UsageError(
            f"that would cut the saved windows: use a multiple of {show_duration(saved.pane)}"
        )
    for flag, at in edges.items():
        if (start := saved.pane_of(at)) != at and start in starts:
            raise UsageError(f"{flag} cuts {_described(saved, start)}")
        if windowing.window and (start := windowing.pane_of(at)) != at:
            raise UsageError(f"{flag} cuts a window, which starts at {show_moment(start)}")


def _described(saved: Windowing, start: int) -> str:
    length = show_duration(saved.end_of(start) - start)
    return f"the saved window of {length} that starts at {show_moment(start)}"


def load_panes(
    panes: Sequence[list[Segment]],
    definition: Settings,
    counting: Counting,
    counts: RowCounts,
) -> Iterator[SummaryTable]:
    """Merges saved panes into the windowing's. It holds those being built, not the saved ones."""
    query, windowing, combiner = counting.selection.query, counting.windowing, counting.combiner
    accumulator, current = combiner.create_accumulator(), 0
    for segments in panes:
        for _, table in _distinct(segments, definition, sketches=bool(query.asked)):
            start = int(table.groups.panes[0])
            counts.read += int(table.groups.rows[rankings_of(query, table.groups.names) == 0].sum())
            counts.latest = max(counts.latest, start)
            pane = windowing.pane_of(start)
            if accumulator.nbytes > HELD_BYTES or pane != current:
                yield combiner.extract_output(accumulator)
                accumulator, current = combiner.create_accumulator(), pane
            accumulator = combiner.add_input(accumulator, table.moved(pane))
    yield combiner.extract_output(accumulator)


def _distinct(segments: list[Segment], definition: Settings, sketches: bool) -> list[Saved]:
    """One pane from several folders: other inputs add up, and a copy or a rerun counts once."""
    taken: dict[Segment, Saved] = {}
    for segment in segments:
        try:
            new = load(segment.path, sketches)
        except JobError:
            if storage.exists(segment.path):
                raise
            continue  # A stream's --keep has just removed it.
        check_belongs(segment.path, new.about["definition"], definition)
        taken[segment] = new
        for other, old in list(taken.items()):
            if other.path.removesuffix(other.name) == segment.path.removesuffix(segment.name):
                continue
            if segment.run and segment.run == other.run:  # A stream may have gone on in one.
                del taken[other if old.about["rows"] < new.about["rows"] else segment]
            elif overlap(new, old) is Overlap.NONE:
                continue
            elif same_data(new.about, old.about):
                del taken[segment]
            else:
                raise JobError(
                    f"{other.path} and {segment.path} hold different counts from the same input, "
                    "and adding them could count rows twice: remove one"
                )
            break
    return list(taken.values())
