"""Compares an export's answers with the Source's, in batches and row by row. This runs in a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bridge.compare import Tolerance
from bridge.compare.elements import differing
from bridge.compare.sampling import LIMIT, Point, sample_points
from bridge.ir.tensors import Array
from bridge.tables import moments
from bridge.tables.arrays import Flat, take_apart
from bridge.tables.columns import Column
from bridge.tables.reading import ROW
from bridge.validation.onnx_scorer import Answers, Candidate, OnnxScorer
from bridge.validation.results import MAX_EXAMPLES, Example, Tally
from bridge.validation.spread import Spread
from bridge.validation.ties import LabelRule

_SHOWN_ITEMS = 6
_MAX_SUSPECTS = 16
_POINTS_OF_A_LATE_CHUNK = 50  # Its rows all agree, and the earlier chunks have filled the plot.
_SMALL_BATCH_ENDS = (2, 5, 12)


@dataclass(frozen=True)
class Task:
    """What a worker needs to know, apart from the rows."""

    candidate: Candidate
    label_rule: LabelRule | None
    tolerance: Tolerance
    batch_size: int
    spreads: Mapping[str, Spread]
    """For the float outputs, unless the user chose the tolerance. They hold all the expected answers."""
    made_up: bool

    def differing(self, column: Column, actual: Array, expected: Array) -> Array:
        """The places at which whole rows of one output differ."""
        if spread := self.spreads.get(column.name):
            return spread.wrong(actual, expected, self.tolerance, self.made_up)
        return differing(actual, expected, column.dtype, self.tolerance)


@dataclass(frozen=True)
class Judged:
    """For each column, masks of the rows that are wrong, and of those whose label flips near a tie."""

    wrong: dict[str, Array]
    tied: dict[str, Array]
    expected: dict[str, Flat]
    answers: Answers

    def suspects(self) -> Array:
        return np.flatnonzero(np.any(list(self.wrong.values()), axis=0)) if self.wrong else np.arange(0)


def check(task: Task, given: Any, expected: Any, alone: Array | None, engine: str) -> tuple[Tally, list[int]]:
    """Check one chunk of rows on one engine. Return the tally, and the indices of some rows that differ.

    The rows at the indices `alone` are also run on their own. With None, or if any row differs, all are.
    """
    count = given.num_rows
    tally = Tally(rows=count)
    try:
        scorer = OnnxScorer(engine, task.candidate)
    except Exception as error:  # the Python binding's exceptions share no other base
        return failed(task, count, f"the graph does not load: {error}"), []
    tally.missing = {column.name for column in task.candidate.outputs} - {
        column.name for column in scorer.outputs
    }
    tally.mismatched.update(dict.fromkeys(tally.missing, count))

    # A lone row is doubled, or nothing would be known of batches.
    pair = [table.take([0, 0]) for table in (given, expected)] if count == 1 else [given, expected]
    batched = judge(scorer, task, pair[0], pair[1], _groups(scorer, pair[0], task.batch_size))
    if count > 2 and not batched.suspects().size:
        # A traced model may be right only at the batch size that it was traced with, and alone.
        few = given[: _SMALL_BATCH_ENDS[-1]]
        small = _groups(scorer, few, task.batch_size, _SMALL_BATCH_ENDS)
        if judge(scorer, task, few, expected[: few.num_rows], small).suspects().size:
            batched = judge(
                scorer, task, given, expected, _groups(scorer, given, task.batch_size, _SMALL_BATCH_ENDS)
            )
    everyone = np.arange(count)
    for chosen in (everyone,) if alone is None or batched.suspects().size else (alone, everyone):
        sample = [table.take(chosen) for table in (given, expected)]
        single = judge(
            scorer, task, sample[0], sample[1], [range(row, row + 1) for row in range(len(chosen))]
        )
        if len(chosen) == count or not single.suspects().size:
            break

    tally.single_rows = len(chosen)
    for name in single.wrong:
        tally.shapes[name] = batched.answers.shapes[name] | single.answers.shapes[name]
        tally.mismatched[name] = int(single.wrong[name].sum())
        tally.mismatched_in_batches[name] = min(count, int(batched.wrong[name].sum()))
        tally.near_ties[name] = max(int(single.tied[name].sum()), int(batched.tied[name][:count].sum()))
    for row, message in list(single.answers.errors.items())[:1]:
        tally.failure = f"on row {sample[0].column(ROW)[row]}: {message}"
    tally.batch_failure = next(iter(batched.answers.errors.values()), "")
    in_batch = not single.suspects().size
    shown, rows = (batched, pair[0]) if in_batch else (single, sample[0])
    suspects = shown.suspects()[: min(count, _MAX_SUSPECTS)].tolist()
    tally.examples = [_example(task, shown, rows, row, in_batch) for row in suspects[:MAX_EXAMPLES]]
    limit = LIMIT if len(chosen) == count else _POINTS_OF_A_LATE_CHUNK
    tally.points = {
        c.name: _points(c, shown, task, limit) for c in scorer.outputs if c.dtype.is_floating_point()
    }
    return tally, [row % count for row in suspects]


def failed(task: Task, rows: int, reason: str) -> Tally:
    tally = Tally(rows=rows, failure=reason)
    tally.mismatched.update({column.name: rows for column in task.candidate.outputs})
    return tally


def _groups(scorer: OnnxScorer, given: Any, size: int, ends: Sequence[int] = ()) -> list[range]:
    """Batches of consecutive rows, which also end at `ends`.

    A tensor cannot hold rows of different lengths, so a batch also ends where the length changes.
    """
    edges = {*range(0, given.num_rows, size), *(end for end in ends if end < given.num_rows), given.num_rows}
    for column in scorer.inputs:
        if not column.size:
            edges.update((np.flatnonzero(np.diff(take_apart(given.column(column.name))[1], 2)) + 1).tolist())
    return [range(*pair) for pair in pairwise(sorted(edges))]


def judge(scorer: OnnxScorer, task: Task, given: Any, expected: Any, groups: list[range]) -> Judged:
    answers = scorer.answers(given, groups)
    wanted = {column.name: Flat.of(expected.column(column.name)) for column in scorer.outputs}
    wrong, tied = {}, {}
    for column in scorer.outputs:
        ours, theirs = wanted[column.name], answers.columns[column.name]
        if not column.size and len(groups) < given.num_rows:
            theirs = answers.columns[column.name] = theirs.unpadded(ours.lengths)
        comparable = ours.lengths == theirs.lengths
        comparable[[*answers.errors, *answers.misfits[column.name]]] = False
        ours, theirs = ours.where(comparable), theirs.where(comparable)
        places = task.differing(column, theirs.items, ours.items)
        wrong[column.name], tied[column.name] = ~comparable, np.zeros(len(comparable), bool)
        if places.size:
            rows = np.flatnonzero(comparable)[np.searchsorted(ours.starts(), places, "right") - 1]
            wrong[column.name][rows] = True
    rule = task.label_rule
    for column in scorer.outputs:
        # A flip is innocent only where the scores are there to be seen, and agree.
        if rule and column.name in rule.labels and rule.score in wrong and wrong[column.name].any():
            ours, theirs = wanted[column.name], answers.columns[column.name]
            starts, scores = theirs.starts(), wanted[rule.score].items.reshape(given.num_rows, -1)
            for row in np.flatnonzero(wrong[column.name] & ~wrong[rule.score] & (theirs.lengths == 1)):
                labels = ours.items[row], theirs.items[starts[row]]
                tied[column.name][row] = rule.excuses(column, *labels, scores[row], task.tolerance)
            wrong[column.name] &= ~tied[column.name]
    return Judged(wrong, tied, wanted, answers)


def _example(task: Task, judged: Judged, given: Any, row: int, in_batch: bool) -> Example:
    answers = {}
    for column in task.candidate.outputs if row not in judged.answers.errors else ():
        if column.name in judged.wrong and judged.wrong[column.name][row]:
            ours, theirs = judged.expected[column.name].row(row), judged.answers.columns[column.name].row(row)
            same_size = ours.size == theirs.size > 0
            start = [*task.differing(column, theirs, ours), 0][0] if same_size else 0
            misfit = judged.answers.misfits[column.name].get(row)
            answers[column.name] = _shown(column, ours, start), misfit or _shown(column, theirs, start)
    inputs = {
        c.name: _shown(c, Flat.of(given.column(c.name)[row : row + 1]).items) for c in task.candidate.inputs
    }
    return Example(given.column(ROW)[row].as_py(), inputs, answers, in_batch)


def _shown(column: Column, items: Array, start: int = 0) -> str:
    """A long vector is shown from item `start`."""
    start = int(start) if start >= _SHOWN_ITEMS else 0
    words = [f"{item!r:.80}" if isinstance(item, str) else str(item) for item in items[start:][:_SHOWN_ITEMS]]
    if not column.shape and items.size == 1:
        return moments.shown(items[0]) if column.clock else words[0]
    before, after = [f"... at {start}:"] * (start > 0), ["..."] * (items.size > start + _SHOWN_ITEMS)
    return f"[{' '.join(before + words + after)}]" + (f" ({items.size} values)" if before or after else "")


def _points(column: Column, judged: Judged, task: Task, limit: int) -> list[Point]:
    ours, theirs = judged.expected[column.name], judged.answers.columns[column.name]
    same = ours.lengths == theirs.lengths
    actual, expected = theirs.where(same).items, ours.where(same).items
    return sample_points(actual, expected, task.differing(column, actual, expected), limit)
