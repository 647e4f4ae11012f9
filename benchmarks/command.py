"""The command beside ClickHouse and DuckDB, as whole processes on the same files."""

import json

import numpy as np

from .cases import CASES
from .data import UNIVERSE, check_bounds, exact_counts, keys_by_user, numbers_of, recall
from .measure import RATIOS, heading, row, runs_in_turn

_CHECKED_GROUPS = 300


def checked_recall(data, output, n=100, **checked):
    """Holds our first report, or that of the first whole window, against the exact count."""
    report = json.loads(output.splitlines()[59 if checked.get("minutes") == 60 else 0])
    return _checked(report, data, exact_counts(data, **checked), n)


def _checked(report, data, counts, n):
    listed = numbers_of([item["key"] for item in report["items"]], data.keys)
    check_bounds(report["items"], listed, counts, report["unlisted_at_most"])
    assert report["total"] == counts.sum()
    return recall(listed, counts, n)


def _peers_recall(answer, data, counts, n):
    return recall(numbers_of([str(key) for key in answer[-1]], data.keys), counts, n)


def recall_of(case, output, is_ours):
    data, n = case.data, case.n
    if "--by" not in case.flags:
        if is_ours:
            return checked_recall(data, output, n, **case.checked)
        first = json.loads(output.splitlines()[0])
        return _peers_recall(first, data, exact_counts(data, **case.checked), n)
    group, judge = ("group", _checked) if is_ours else (0, _peers_recall)
    answers = {it[group]: it for it in map(json.loads, output.splitlines())}
    found = [
        judge(answers[str(user)], data, np.bincount(keys, minlength=UNIVERSE), n)
        for user, keys in enumerate(keys_by_user(data, _CHECKED_GROUPS))
    ]
    return np.mean(found)


def _ahead_from(ours, peers):
    """The rows from which our whole process is the quickest."""
    if any(it.rate >= ours.rate for it in peers):
        return "never"
    millions = max((ours.start_up - it.start_up) / (1 / it.rate - 1 / ours.rate) for it in peers)
    return f"{float(f'{max(millions, 0):.2g}'):,g}M"


def main(only=""):
    tools = "Ours", "ClickHouse", "DuckDB"
    heading("Command", "Job", *tools, "Ratio", "Goal", "Ahead from", "Peak MB", "Recall, %")
    for case in (it for it in CASES if only in it.name):
        ours, *peers = found = runs_in_turn(case.data, *case.commands().values())
        ratio = ours.rate / max(it.rate for it in peers)
        RATIOS[case.name] = ratio, case.goal
        seconds = [f"{it.large.seconds:.1f}" for it in found]
        recalls = (recall_of(case, it.large.output, it is ours) for it in found)
        row(
            f"{case.name}, {case.data.rows // 10**6}M",
            *seconds,
            *[""] * (len(tools) - len(found)),
            f"{ratio:.1f}",
            f"{case.goal:g}",
            _ahead_from(ours, peers),
            " / ".join(f"{it.large.megabytes:.0f}" for it in found),
            " / ".join(f"{100 * it:.0f}" for it in recalls),
        )
