"""A case folder whose expected outputs are ML.NET's answers."""

import math
import os
from contextlib import suppress
from functools import partial
from typing import Any

import onnx

from bridge import serde, testdata
from bridge.conformance import pool
from bridge.conformance.worker import Lost
from bridge.files import StrPath
from bridge.ir.tensors import Array
from bridge.mlnet import checking
from bridge.mlnet.columns import Flat
from bridge.mlnet.graph import Feeds, Graph, shaped
from bridge.mlnet.results import ENGINES
from bridge.mlnet.trial import Trial

_SINGLE_ROWS = 20
_BATCH_ROWS = 100

_Shapes = dict[range, dict[str, tuple[int, ...]]]


def save_case(trial: Trial, rows: Any, with_batch: bool, folder: StrPath) -> None:
    """The first rows one by one, then `with_batch` some of them together. Rows near a tie are left out."""
    task, rows = trial.task, rows[:_BATCH_ROWS]
    expected = trial.chain.transform(rows, task.outputs)
    views = [pool.call(e, trial.ort_dir, partial(_survey, e, task, rows, expected))[0] for e in ENGINES]
    tied = {row for view in views if not isinstance(view, Lost) for row in view}
    kept = [row for row in range(rows.num_rows) if row not in tied] or [0]
    rows, expected = rows.take(kept), expected.take(kept)
    groups = [range(row, row + 1) for row in range(min(len(kept), _SINGLE_ROWS))]
    if with_batch and len(kept) > 1 and all(column.size for column in task.inputs):
        groups.append(range(len(kept)))
    views_of_shapes = [
        pool.call(e, trial.ort_dir, partial(_shapes, e, task, rows, groups))[0] for e in ENGINES
    ]
    shapes = next((view for view in views_of_shapes if view and not isinstance(view, Lost)), {})

    model = serde.from_proto(onnx.ModelProto.FromString(task.content))
    taken, given = ({value.name for value in side} for side in (model.graph.inputs, model.graph.outputs))
    feeds = Feeds([column for column in task.inputs if column.name in taken], rows)
    data_sets = []
    for group in groups:
        outputs: dict[str, Array] = {}
        for column in (column for column in task.outputs if f"{column.name}.output" in given):
            items = Flat.of(expected.column(column.name)[group.start : group.stop]).padded()
            shape = shapes.get(group, {}).get(column.name)
            if (
                shape is not None
                and math.prod(shape) == items.size
                and (len(group) == 1 or shape[0] == len(group))
            ):
                outputs[f"{column.name}.output"] = items.reshape(shape)
            else:
                outputs[f"{column.name}.output"] = shaped(column, items, len(group)) if column.size else items
        data_sets.append(testdata.bind(model, feeds.of(group), outputs))
    name = os.path.basename(os.path.abspath(folder))
    testdata.save_case(testdata.Case(name, model, None, data_sets, task.tolerance), folder)


def _survey(engine: str, task: checking.Task, rows: Any, expected: Any) -> list[int]:
    """The rows whose label flips near a tie, alone or in a batch."""
    try:
        graph = Graph(engine, task.content, task.inputs, task.outputs)
    except Exception:  # The verdict has said why.
        return []
    everyone = range(rows.num_rows)
    judged = [
        checking.judge(graph, task, rows, expected, g)
        for g in ([range(r, r + 1) for r in everyone], [everyone])
    ]
    return [row for row in everyone if any(mask[row] for found in judged for mask in found.tied.values())]


def _shapes(engine: str, task: checking.Task, rows: Any, groups: list[range]) -> _Shapes:
    """The shapes that the graph really gives, for the groups that it runs."""
    shapes: _Shapes = {}
    with suppress(Exception):  # The verdict has said why.
        graph = Graph(engine, task.content, task.inputs, task.outputs)
        feeds = Feeds(graph.inputs, rows)
        for group in groups:
            results = zip(graph.outputs, graph.run(feeds.of(group)), strict=True)
            shapes[group] = {column.name: result.shape for column, result in results}
    return shapes
