"""Makes test cases whose expected outputs are the Source's own answers."""

import math
import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx

from bridge import ir, serde, testdata
from bridge.compare import Tolerance
from bridge.errors import RunError
from bridge.files import StrPath
from bridge.tables.arrays import Flat
from bridge.validation import row_checks
from bridge.validation.comparison import Comparison
from bridge.validation.feeds import Feeds, graph_inputs, shaped
from bridge.validation.onnx_scorer import OnnxScorer
from bridge.validation.spread import for_a_case
from bridge.worker import Lost

_SINGLE_ROWS = 20
_BATCH_ROWS = 100
_PASSING_ROWS, _PASSING_ITEMS, _VARYING_ROWS = 500, 1 << 18, 40

_Shapes = dict[range, dict[str, tuple[int, ...]]]


def save_case(comparison: Comparison, rows: Any, folder: StrPath) -> None:
    """Save the first rows one by one and, unless the batch size is 1, together. Tied rows are left out."""
    rows, expected = _scored(comparison, rows[:_BATCH_ROWS])
    task = comparison.knowing(expected).task
    views = comparison.on_engines(partial(_tied_rows, task, rows, expected))
    tied = {row for view, _ in views if not isinstance(view, Lost) for row in view}
    kept = [row for row in range(rows.num_rows) if row not in tied] or [0]
    groups = _alone(min(len(kept), _SINGLE_ROWS))
    if comparison.settings.batch_size > 1 and len(kept) > 1 and all(c.size for c in task.candidate.inputs):
        groups.append(range(len(kept)))
    model = serde.from_proto(onnx.ModelProto.FromString(comparison.content))
    data_sets = _data_sets(comparison, model, rows.take(kept), expected.take(kept), groups)
    name = os.path.basename(os.path.abspath(folder))
    testdata.save_case(testdata.Case(name, model, None, data_sets, _tolerance(task)), folder)


def passing_case(comparison: Comparison, usual: Any, probes: Any) -> tuple[testdata.Case, list[str]]:
    """A case of some of the proven rows, and a note on it. `usual` or `probes` may have no rows.

    A case has one plain tolerance and no near ties, so a row that the proof excused is left out.
    """
    candidate, model = (
        comparison.task.candidate,
        serde.from_proto(onnx.ModelProto.FromString(comparison.content)),
    )
    sizes = [column.size for column in (*candidate.inputs, *candidate.outputs)]
    # Rows of varying length would be padded in a batch.
    together = all(sizes) and comparison.settings.batch_size > 1
    most = min(_PASSING_ROWS, max(3, _PASSING_ITEMS // sum(sizes))) if together else _VARYING_ROWS
    data_sets, counts = list[testdata.DataSet](), []
    for chosen, made_up in (usual[: min(most, _BATCH_ROWS)], False), (_thinned(probes, most), True):
        rows, expected = _scored(replace(comparison, made_up=made_up), chosen)
        comparison, everyone = comparison.knowing(expected), set(range(rows.num_rows))
        work = partial(_excused_rows, comparison.task, rows, expected, together)
        views = [view for view, _ in comparison.on_engines(work)] if everyone else []
        kept = sorted(everyone.difference(*(everyone if isinstance(view, Lost) else view for view in views)))
        counts.append(len(kept))
        if kept:
            groups = [range(len(kept))] if together else _alone(len(kept))
            data_sets += _data_sets(comparison, model, rows.take(kept), expected.take(kept), groups)
    if not data_sets:
        raise RunError("no row is fit for a test, since each one's label is a near tie: give other rows")
    framework = comparison.source.signature.framework
    note = f"the C# tests hold {framework}'s own answers for {counts[0]} rows and {counts[1]} probe rows"
    return testdata.Case("case", model, None, data_sets, _tolerance(comparison.task)), [note]


def _tolerance(task: row_checks.Task) -> Tolerance:
    return for_a_case(task.tolerance, task.spreads.values())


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
    scored = comparison.scored(rows)
    return comparison.fed(rows.take(scored.kept)) if len(scored.kept) else rows[:0], scored.answers


def _data_sets(
    comparison: Comparison, model: ir.Model, rows: Any, expected: Any, groups: list[range]
) -> list[testdata.DataSet]:
    task = comparison.task
    candidate = task.candidate
    views_of_shapes = comparison.on_engines(partial(_shapes, task, rows, groups))
    shapes = next((view for view, _ in views_of_shapes if view and not isinstance(view, Lost)), {})
    zipped = {value.name for value in model.graph.outputs if isinstance(value.type, ir.SequenceType)}
    feeds = Feeds(candidate.bind(graph_inputs(comparison.content)), rows)
    data_sets = []
    for group in groups:
        outputs: dict[str, Any] = {}
        for column, name in candidate.names_among([value.name for value in model.graph.outputs]).items():
            items = Flat.of(expected.column(column.name)[group.start : group.stop]).padded()
            if (
                not candidate.exact_columns
                and name not in zipped
                and (dtype := model.graph.value(name).dtype)
            ):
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


def _excused_rows(task: row_checks.Task, rows: Any, expected: Any, together: bool, engine: str) -> set[int]:
    """The rows whose label flips near a tie, or whose answer cancels to near 0, alone or in a batch."""
    scorer, everyone = OnnxScorer(engine, task.candidate), range(rows.num_rows)
    judged = [
        row_checks.judge(scorer, task, rows, expected, groups)
        for groups in [_alone(len(everyone)), *[[everyone]] * together]
    ]
    masks = [mask for found in judged for mask in (*found.wrong.values(), *found.tied.values())]
    return set(np.flatnonzero(np.any(masks, axis=0)).tolist())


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
