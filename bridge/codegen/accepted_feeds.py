"""Keeps the rows that an exported model refuses out of the tests that `generate` writes for it."""

from collections.abc import Sequence

import numpy as np

from bridge import ir
from bridge.codegen.members import Member
from bridge.errors import InvalidValueError
from bridge.ir.tensors import Array
from bridge.testdata.given import Run


def made_acceptable(feed: Run, inputs: Sequence[Member]) -> Run:
    """Made-up inputs, with a known category or a plain value in place of each that the model refuses."""
    changed = dict(feed)
    for member in inputs:
        if member.rules and isinstance(data := feed.get(member.onnx_name), ir.Tensor):
            rows = _as_rows(data).copy()
            for rule in member.rules:
                values = np.array(rule.categories or ["a" if rows.dtype == object else 1], rows.dtype)
                refused = rule.refused(rows)
                rows[refused] = np.resize(values, refused.sum())
            changed[member.onnx_name] = ir.tensor(rows.reshape(data.numpy().shape), data.dtype)
    return changed


def without_refused_rows(
    runs: Sequence[tuple[Run, Run | None]], inputs: Sequence[Member]
) -> tuple[list[tuple[Run, Run | None]], list[str]]:
    """The user's inputs and expected outputs without the rows that the model refuses, and notes on those."""
    kept: list[tuple[Run, Run | None]] = []
    names, count = dict[str, None](), 0
    for feed, expected in runs:
        masks = {m.onnx_name: _refused_rows(feed[m.onnx_name], m) for m in inputs if m.rules}
        names |= {name: None for name, mask in masks.items() if mask.any()}
        refused = np.any([*masks.values()], axis=0)
        count += int(refused.sum())
        if not refused.any():
            kept.append((feed, expected))
        elif len(rows := np.flatnonzero(~refused)):
            kept.append((_taken(feed, rows), expected and _taken(expected, rows)))
    cause = f"for a value in {', '.join(map(repr, names))}"
    if count and not kept:
        raise InvalidValueError(
            f"the trained model refuses every row of the inputs, {cause}: give other rows"
        )
    return kept, [f"the tests leave out {count} row(s) that the trained model refuses, {cause}"] * bool(count)


def _as_rows(data: ir.Data) -> Array:
    assert isinstance(data, ir.Tensor)
    items, count = data.numpy(), len(data.numpy())
    if data.dtype.is_string():
        items = np.array([text.decode(errors="replace") for text in data.string_data()], object)
    return items.reshape(count, items.size // max(1, count))


def _refused_rows(data: ir.Data, member: Member) -> Array:
    return np.asarray(np.any([rule.refused(_as_rows(data)).any(axis=1) for rule in member.rules], axis=0))


def _taken(run: Run, rows: Array) -> Run:
    return {
        name: ir.tensor(data.numpy()[rows], data.dtype) if isinstance(data, ir.Tensor) else data
        for name, data in run.items()
    }
