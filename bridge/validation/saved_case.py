"""Makes test cases whose expected outputs are the Source's own answers."""

import math
import os
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import onnx

from bridge import ir, serde, testdata
from bridge.errors import RunError
from bridge.files import StrPath
from bridge.tables.arrays import Flat
from bridge.validation import row_checks
from bridge.validation.comparison import Comparison
from bridge.validation.feeds import Feeds, GraphInput, shaped
from bridge.validation.onnx_scorer import OnnxScorer
from bridge.validation.refusals import score_accepted
from bridge.worker import Lost

_SINGLE_ROWS = 20
_BATCH_ROWS = 100
_PASSING_ROWS, _PASSING_ITEMS, _VARYING_ROWS = 500, 1 << 18, 40

_Shapes = dict[range, dict[str, tuple[int, ...]]]


def save_case(comparison: Comparison, rows: Any, folder: StrPath) -> None:
    """Save the first rows one by one and, unless the batch size is 1, together. Tied rows are left out."""
    task, (rows, expected) = comparison.task, _scored(comparison, rows[:_BATCH_ROWS])
    views = comparison.on_engines(partial(_tied_rows, task, rows, expected))
    tied = {row for view, _ in views if not isinstance(view, Lost) for row in view}
    kept = [row for row in range(rows.num_rows) if row not in tied] or [0]
    groups = _alone(min(len(kept), _SINGLE_ROWS))
    if comparison.settings.batch_size > 1 and len(kept) > 1 and all(c.size for c in task.candidate.inputs):
        groups.append(range(len(kept)))
    model = serde.from_proto(onnx.ModelProto.FromString(comparison.content))
    data_sets = _data_sets(comparison, model, rows.take(kept), expected.take(kept), groups)
    name = os.path.basename(os.path.abspath(folder))
    testdata.save_case(testdata.Case(name, model, None, data_sets, task.tolerance), folder)


def passing_case(comparison: Comparison, usual: Any, edges: Any) -> tuple[testdata.Case, list[str]]:
    """A case of usual rows and of edge rows, without those that some engine gets wrong, and notes on it."""
    task, model = comparison.task, serde.from_proto(onnx.ModelProto.FromString(comparison.content))
    sizes = [column.size for column in (*task.candidate.inputs, *task.candidate.outputs)]
    # Rows of varying length would be padded in a batch.
    together = all(sizes) and comparison.settings.batch_size > 1
    most = min(_PASSING_ROWS, max(3, _PASSING_ITEMS // sum(sizes))) if together else _VARYING_ROWS
    data_sets, counts, wrong = list[testdata.DataSet](), [], 0
    for chosen in (usual[: min(most, _BATCH_ROWS)], _thinned(edges, most)):
        rows, expected = _scored(comparison, chosen)
        everyone = set(range(rows.num_rows))
        work = partial(_failing_rows, task, rows, expected, together)
        views = [view for view, _ in comparison.on_engines(work)] if everyone else []
        found = [(everyone, set()) if isinstance(view, Lost) else view for view in views]
        wrong += len(set().union(*(differing for differing, _ in found)))
        kept = sorted(everyone.difference(*chain.from_iterable(found)))
        counts.append(len(kept))
        if kept:
            groups = [range(len(kept))] if together else _alone(len(kept))
            data_sets += _data_sets(comparison, model, rows.take(kept), expected.take(kept), groups)
    if not data_sets:
        raise RunError("no row is fit for a test, since each one's label is a near tie: give other rows")
    framework = comparison.source.signature.framework
    notes = [f"the C# tests hold {framework}'s own answers for {counts[0]} rows and {counts[1]} edge rows"]
    if wrong:
        notes.append(
            f"the export differs from {framework} on {wrong} more edge rows, which the C# tests leave out: "
            "--probe checks such rows, and explains the difference"
        )
    return testdata.Case("case", model, None, data_sets, task.tolerance), notes


def _alone(count: int) -> list[range]:
    return [range(row, row + 1) for row in range(count)]


def _thinned(rows: Any, most: int) -> Any:
    """Half are the first rows, which hold the plainest edge values, and half are drawn from the rest."""
    if rows.num_rows <= most:
        return rows
    drawn = np.random.default_rng(0).permutation(np.arange(most // 2, rows.num_rows))[: most - most // 2]
    return rows.take([*range(most // 2), *sorted(drawn)])


def _scored(comparison: Comparison, rows: Any) -> tuple[Any, Any]:
    """The rows that the Source accepts, as the export takes them, and the Source's answers."""
    scored = score_accepted(comparison.source, rows, comparison.outputs)
    return comparison.fed(rows.take(scored.kept)) if len(scored.kept) else rows[:0], scored.answers


def _data_sets(
    comparison: Comparison, model: ir.Model, rows: Any, expected: Any, groups: list[range]
) -> list[testdata.DataSet]:
    task = comparison.task
    candidate = task.candidate
    views_of_shapes = comparison.on_engines(partial(_shapes, task, rows, groups))
    shapes = next((view for view, _ in views_of_shapes if view and not isinstance(view, Lost)), {})
    taken = [
        GraphInput(value.name or "", value.dtype, value.shape or (), value.const_value is not None)
        for value in model.graph.inputs
    ]
    zipped = {value.name for value in model.graph.outputs if isinstance(value.type, ir.SequenceType)}
    feeds = Feeds(candidate.bind(taken), rows)
    data_sets = []
    for group in groups:
        outputs: dict[str, Any] = {}
        for column, name in candidate.names_among([value.name for value in model.graph.outputs]).items():
            items = Flat.of(expected.column(column.name)[group.start : group.stop]).padded()
            if not candidate.fixed_layout and name not in zipped and (dtype := model.graph.value(name).dtype):
                items = items.astype(dtype.numpy())
            shape = shapes.get(group, {}).get(column.name)
            if name in zipped and (classes := candidate.classes.get(column.name)):
                outputs[name] = [dict(zip(classes, row, strict=True)) for row in items]
            elif (
                shape is not None
                and math.prod(shape) == items.size
                and (len(group) == 1 or shape[0] == len(group))
            ):
                outputs[name] = items.reshape(shape)
            else:
                outputs[name] = shaped(column, items, len(group)) if column.size else items
        data_sets.append(testdata.bind(model, feeds.of(group), outputs))
    return data_sets


def _failing_rows(
    task: row_checks.Task, rows: Any, expected: Any, together: bool, engine: str
) -> tuple[set[int], set[int]]:
    """The rows that are wrong, and those whose label flips near a tie."""
    scorer = OnnxScorer(engine, task.candidate)
    wrong, tied, left = set[int](), set[int](), list(range(rows.num_rows))
    # A row that the graph cannot run would fail its whole batch, so rows run alone first.
    for in_batch in (False, True) if together else (False,):
        if left:
            groups = [range(len(left))] if in_batch else _alone(len(left))
            judged = row_checks.judge(scorer, task, rows.take(left), expected.take(left), groups)
            wrong.update(left[row] for row in judged.suspects())
            tied.update(left[row] for mask in judged.tied.values() for row in np.flatnonzero(mask))
            left = [row for row in left if row not in wrong and row not in tied]
    return wrong, tied


def _tied_rows(task: row_checks.Task, rows: Any, expected: Any, engine: str) -> list[int]:
    """The rows whose label flips near a tie, alone or in a batch."""
    try:
        scorer = OnnxScorer(engine, task.candidate)
    except Exception:  # The verdict has said why.
        return []
    everyone = range(rows.num_rows)
    judged = [
        row_checks.judge(scorer, task, rows, expected, groups)
        for groups in ([range(row, row + 1) for row in everyone], [everyone])
    ]
    return [row for row in everyone if any(mask[row] for found in judged for mask in found.tied.values())]


def _shapes(task: row_checks.Task, rows: Any, groups: list[range], engine: str) -> _Shapes:
    """The shapes that the graph really gives, for the groups that it can run."""
    shapes: _Shapes = {}
    with suppress(Exception):  # The verdict has said why.
        scorer = OnnxScorer(engine, task.candidate)
        feeds = Feeds(scorer.bindings, rows)
        for group in groups:
            results = zip(scorer.outputs, scorer.run(feeds.of(group)), strict=True)
            shapes[group] = {column.name: np.shape(result) for column, result in results}
    return shapes
