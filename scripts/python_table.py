"""Writes docs/python-exports.md, by training, validating and exporting each pipeline of python_models.

With a regular expression as its argument, it only prints the rows whose group or name matches.
"""

import os
import pkgutil
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import python_models
from export_table import NO_LOCALES, verdict_cell
from publish import ROOT
from python_models.example import Example
from sklearn.utils import _safe_indexing

import bridge
from bridge.engines.pool import engines_kept
from bridge.report.validation_text import lines
from bridge.validation import Validation

PAGE = ROOT / "docs" / "python-exports.md"
_INTRODUCTION = """# Which exports of Python models are faithful

Each row is a pipeline that was trained on half of a data set, on a system with no en_US.UTF-8 locale. The
data sets are those that come with scikit-learn, and made-up ones where a pipeline needs categories or words.
"Stock" is the verdict of `validate` on the export of skl2onnx or onnxmltools, with float32 inputs, on a
quarter of the rows. "Ours" comes from a harder test. [`export --probe`](export.md) must first prove its file
on the remaining quarter and on far extremes, and `validate` then checks that file on the same rows as the
stock export, which `export` never saw. The cell holds the first verdict that fails. The last column names the
first step at fault in the stock export or, if ours is not right, in ours.

`./dev python scripts/python_table.py` writes this page, and a test holds it to a new run."""


def examples(pattern: str = "") -> Iterator[tuple[str, Example]]:
    """Yield each pipeline with its group, which is its module's docstring."""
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


def judge(example: Example, written: Path) -> tuple[Validation, Validation]:
    """The stock export and ours, which goes to `written` if it is proven."""
    model, given, held_out = train(example)
    ours = bridge.export(model, given, written, probe=True)
    if not ours.exit_code:
        ours = bridge.validate(model, held_out, onnx=written)
    return bridge.validate(model, held_out), ours


def row(example: Example, stock: Validation, ours: Validation) -> str:
    worst = ours if ours.exit_code else stock
    step = f"`{worst.stage.name}`" if worst.stage else ""
    cells = example.name, example.data.__name__, verdict_cell(stock.verdict), verdict_cell(ours.verdict), step
    return f"| {' | '.join(cells)} |"


def main(pattern: str = "") -> None:
    os.environ.update(NO_LOCALES)
    results = []
    with tempfile.TemporaryDirectory() as folder, engines_kept():
        for group, example in examples(pattern):
            results.append((group, example, both := judge(example, Path(folder, "model.onnx"))))
            if pattern:
                print(row(example, *both), *(lines(both[1]) if both[1].exit_code else ()), sep="\n")
    if pattern:
        return
    right = [sum(not both[at].exit_code for *_, both in results) for at in (0, 1)]
    versions = {name: version for *_, both in results for name, version in both[1].versions.items()}
    named = ", ".join(f"{name} {versions[name]}" for name in ("sklearn", "skl2onnx", "lightgbm", "xgboost"))
    page = [
        _INTRODUCTION,
        f"\nWith {named}, {right[0]} of {len(results)} stock exports are right, and {right[1]} of ours.",
    ]
    for title in dict.fromkeys(group for group, *_ in results):
        page += [
            f"\n## {title}\n",
            "| Pipeline | Data | Stock | Ours | First step at fault |",
            "|---|---|---|---|---|",
        ]
        page += [row(example, *both) for group, example, both in results if group == title]
    PAGE.write_text("\n".join(page) + "\n", "utf-8", newline="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
