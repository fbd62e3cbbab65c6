"""Saves a test case whose expected outputs are the Source's own answers."""

import math
import os
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import onnx

from bridge import ir, serde, testdata
from bridge.files import StrPath
from bridge.tables.arrays import Flat
from bridge.validation import row_checks
from bridge.validation.comparison import Comparison
from bridge.validation.feeds import Feeds, GraphInput, bind, shaped
from bridge.validation.onnx_scorer import OnnxScorer
from bridge.validation.refusals import score_accepted
from bridge.worker import Lost

_SINGLE_ROWS = 20
_BATCH_ROWS = 100

_Shapes = dict[range, dict[str, tuple[int, ...]]]


def save_case(comparison: Comparison, rows: Any, folder: StrPath) -> None:
    """Save the first rows one by one and, unless the batch size is 1, together. Tied rows are left out."""
    task, rows = comparison.task, rows[:_BATCH_ROWS]
    candidate, scored = task.candidate, score_accepted(comparison.source, rows, comparison.outputs)
    rows, expected = comparison.fed(rows.take(scored.kept)), scored.answers
    views = comparison.on_engines(partial(_tied_rows, task, rows, expected))
    tied = {row for view, _ in views if not isinstance(view, Lost) for row in view}
    kept = [row for row in range(rows.num_rows) if row not in tied] or [0]
    rows, expected = rows.take(kept), expected.take(kept)
    groups = [range(row, row + 1) for row in range(min(len(kept), _SINGLE_ROWS))]
    if comparison.settings.batch_size > 1 and len(kept) > 1 and all(c.size for c in candidate.inputs):
        groups.append(range(len(kept)))
    views_of_shapes = comparison.on_engines(partial(_shapes, task, rows, groups))
    shapes = next((view for view, _ in views_of_shapes if view and not isinstance(view, Lost)), {})

    model = serde.from_proto(onnx.ModelProto.FromString(candidate.content))
    taken = [
        GraphInput(value.name or "", value.dtype, value.shape or (), value.const_value is not None)
        for value in model.graph.inputs
    ]
    zipped = {value.name for value in model.graph.outputs if isinstance(value.type, ir.SequenceType)}
    feeds = Feeds(bind(candidate.inputs, taken, candidate.fixed_layout), rows)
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
    name = os.path.basename(os.path.abspath(folder))
    testdata.save_case(testdata.Case(name, model, None, data_sets, task.tolerance), folder)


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
