"""Writes docs/python-exports.md, by training, validating and exporting each pipeline of python_models.

With a regular expression as its argument, it only prints the rows whose group or name matches. The group
`libraries` runs only by that name, in the environment of `./dev test libraries`.
"""

import os
import pkgutil
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import python_models
from export_table import NO_LOCALES, managed_cell, verdict_cell
from publish import ROOT
from python_models.example import Example
from sklearn.utils import _safe_indexing

import bridge
from bridge.engines.pool import engines_kept
from bridge.report.validation_text import lines
from bridge.validation import Validation

PAGE = ROOT / "docs" / "python-exports.md"
Outcome = Validation | Exception
_INTRODUCTION = """# Which exports of Python models are faithful

Each row is a pipeline that was trained on half of a data set, on a system with no en_US.UTF-8 locale. The
data sets are those that come with scikit-learn, and made-up ones where a pipeline needs categories or words.
"Stock" is the verdict of `validate` on the export of skl2onnx or onnxmltools, with float32 inputs, on a
quarter of the rows. "Ours" comes from a harder test. [`export --probe`](export.md) must first prove its file
on the remaining quarter and on far extremes, and `validate` then checks that file on the same rows as the
stock export, which `export` never saw. The cell holds the first verdict that fails. "Managed" is the same
test of [`--runtime managed`](managed.md). The last column names the first step at fault in the stock export
or, if ours is not right, in ours.

The group of public pipelines follows the structure of what searches of public code turned up, in our own code
and on made-up data. It keeps those that cannot be exported, such as code whose answer for a row depends on
the other rows. An app or a script is a whole `predict` function, for which there is no stock export.

`./dev python scripts/python_table.py` writes this page, and a test holds it to a new run."""


def examples(pattern: str = "") -> Iterator[tuple[str, Example]]:
    """Yield each pipeline with its group, which is its module's docstring."""
    if pattern == "libraries":
        module = import_module("python_models.public.libraries")
        yield from ((str(module.__doc__), example) for example in module.all_of())
        return
    for found in pkgutil.iter_modules(python_models.__path__):
        module = import_module(f"python_models.{found.name}")
        for example in getattr(module, "all_of", tuple)():
            if re.search(pattern, found.name) or re.search(pattern, example.name):
                yield str(module.__doc__), example


def train(example: Example) -> tuple[Any, Any, Any]:
    """The fitted model, the rows to export it on, and the rows that are held out."""
    rows, targets = example.data()
    order = np.random.default_rng(0).permutation(len(rows))
    training, given, held_out = np.split(order, [len(order) // 2, len(order) * 3 // 4])
    with warnings.catch_warnings(action="ignore"):
        model = example.make().fit(_safe_indexing(rows, training), _safe_indexing(targets, training))
    return model, _safe_indexing(rows, given), _safe_indexing(rows, held_out)


def _attempt(work: Callable[..., Validation], *arguments: Any, **options: Any) -> Outcome:
    try:
        return work(*arguments, **options)
    except Exception as error:  # One pipeline's failure is a result, and must not end the run.
        return error


def is_right(outcome: Outcome) -> bool:
    return isinstance(outcome, Validation) and not outcome.exit_code


def judge_ours(example: Example, written: Path) -> Outcome:
    """Our export, which goes to `written` if it is proven, and is then checked on the held-out rows."""
    model, given, held_out = train(example)
    ours = _attempt(bridge.export, model, given, written, probe=True)
    return _attempt(bridge.validate, model, held_out, onnx=written) if is_right(ours) else ours


def judge(example: Example, written: Path) -> tuple[Outcome | None, Outcome]:
    """The stock export, or None for a function, and ours."""
    model, _, held_out = train(example)
    stock = _attempt(bridge.validate, model, held_out) if hasattr(model, "fit") else None
    return stock, judge_ours(example, written)


def _cell(outcome: Outcome | None) -> str:
    if isinstance(outcome, Exception):
        return "**refused**" if isinstance(outcome, bridge.BridgeError) else "**crashed**"
    return verdict_cell(outcome.verdict) if outcome else "none"


def row(example: Example, stock: Outcome | None, ours: Outcome) -> str:
    managed = managed_cell(*train(example)) if is_right(ours) else "none"
    worst = stock if is_right(ours) else ours
    step = f"`{worst.stage.name}`" if isinstance(worst, Validation) and worst.stage else ""
    cells = example.name, example.data.__name__, _cell(stock), _cell(ours), managed, step
    return f"| {' | '.join(cells)} |"


def reasons(outcome: Outcome) -> list[str]:
    if isinstance(outcome, Exception):
        return [f"{type(outcome).__name__}: {outcome}"]
    return list(lines(outcome)) if outcome.exit_code else []


def main(pattern: str = "") -> None:
    os.environ.update(NO_LOCALES)
    results = []
    with tempfile.TemporaryDirectory() as folder, engines_kept():
        for group, example in examples(pattern):
            results.append((group, example, both := judge(example, Path(folder, "model.onnx"))))
            if pattern:
                print(row(example, *both), *reasons(both[1]), sep="\n", flush=True)
    if pattern:
        return
    right = [sum(_cell(both[at]) == "agrees" for *_, both in results) for at in (0, 1)]
    checked = [ours for *_, (_, ours) in results if isinstance(ours, Validation)]
    versions = {name: version for ours in checked for name, version in ours.versions.items()}
    named = ", ".join(f"{name} {versions[name]}" for name in ("sklearn", "skl2onnx", "lightgbm", "xgboost"))
    rows = [(group, row(example, *both)) for group, example, both in results]
    managed = sum(line.split(" | ")[4] == "agrees" for _, line in rows)
    page = [
        _INTRODUCTION,
        f"\nWith {named}, {right[0]} of {len(results)} stock exports are right, and {right[1]} of ours.",
        f"{managed} run in the managed runtime.",
    ]
    for title in dict.fromkeys(group for group, *_ in results):
        page += [
            f"\n## {title}\n",
            "| Pipeline | Data | Stock | Ours | Managed | First step at fault |",
            "|---|---|---|---|---|---|",
        ]
        page += [line for group, line in rows if group == title]
    PAGE.write_text("\n".join(page) + "\n", "utf-8", newline="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
