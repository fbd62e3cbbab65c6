"""Writes docs/mlnet-exports.md, by training and validating each pipeline of OnnxBridge.Fixtures.

With a regular expression as its argument, it only prints the rows of the pipelines whose names match.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from publish import ROOT, build_lock

import bridge
from bridge import mlnet, models, validation
from bridge.engines.pool import engines_kept
from bridge.validation import Export, Validation, Verdict

PAGE = ROOT / "docs" / "mlnet-exports.md"
PROJECT = ROOT / "dotnet" / "OnnxBridge.Fixtures"
LIBRARY = PROJECT / "bin" / "Release" / "net8.0" / "OnnxBridge.Fixtures.dll"
# With this in its environment, glibc finds no installed locale, as in a slim container.
NO_LOCALES = {"LOCPATH": os.devnull}
_INTRODUCTION = """# Which ML.NET exports are faithful

Each row is a small pipeline that was trained, saved, loaded, exported and run through
[`validate --probe`](validate.md), on a system with no en_US.UTF-8 locale. "Rows" is the verdict on 60
ordinary rows, some with values unseen in training, and "Edge rows" that on NaN, empty text and the like.
"Repaired" is the verdict of [`export`](export.md) on both, and of its file on 200 further rows that `export`
never saw. "Managed" is the same for [`--runtime managed`](managed.md). The last column names the defect
that was seen in ML.NET's own export or, if the repaired export is also wrong, in that one. A stage may have
other defects that other rows would show. A verdict holds only for that pipeline, so validate your own.

`./dev python scripts/export_table.py` writes this page, and a test holds it to a new run."""


def train(folder: Path, pattern: str = "") -> list[dict[str, str]]:
    """Write the fixtures to `folder`, and give the index of the transforms and trainers."""
    with build_lock():
        build = ["dotnet", "build", str(PROJECT), "-c", "Release", "-v", "quiet", "-m:1"]
        subprocess.run(build, check=True)
    subprocess.run(["dotnet", str(LIBRARY), str(folder), pattern], check=True)
    index: list[dict[str, str]] = json.loads((folder / "index.json").read_bytes())
    return index


def validate(folder: Path) -> tuple[Validation, Validation]:
    """ML.NET's own export, and the repaired one, which goes to model.onnx in the folder if it agrees."""
    given = folder / "model.zip", folder / "data.csv"
    written = folder / "model.onnx"
    repaired = mlnet.export(*given, written, probe=True)
    if not repaired.exit_code:
        repaired = mlnet.validate(folder / "model.zip", folder / "heldout.csv", onnx=written)
    return mlnet.validate(*given, probe=True), repaired


@dataclass(frozen=True)
class _Stored:
    """Stands for the compiler, so that a program that exists is proven on other rows."""

    file: bytes

    def compiled(self, export: Export, given: Collection[str]) -> bytes:
        return self.file

    def sealed(self, program: bytes, metadata: Mapping[str, str]) -> bytes:
        return self.file


def managed_cell(model: Any, given: Any, held_out: Any) -> str:
    """Whether `--runtime managed` proves a program, which must then agree on the held-out rows too."""
    with tempfile.TemporaryDirectory() as folder:
        first, second = Path(folder, "first.onnx"), Path(folder, "second.onnx")
        result = bridge.export(model, given, first, probe=True, runtime="managed")
        if not result.exit_code:
            source, stored = models.source_of(model, first), _Stored(result.export.program)
            result = validation.export(source, held_out, second, onnx=first, probe=False, compiler=stored)
    return "**refused**" if result.export.failure else verdict_cell(result.verdict)


def cells_of(folder: Path) -> tuple[Validation, Validation, str]:
    return *validate(folder), managed_cell(folder / "model.zip", folder / "data.csv", folder / "heldout.csv")


def row(api: str, own: Validation, repaired: Validation, managed: str) -> str:
    cells = [verdict_cell(own.verdict if own.export_failure else part.verdict) for part in own.parts.values()]
    cells.append(verdict_cell(repaired.verdict))
    if repaired.exit_code and not repaired.export_failure and repaired.parts["data"].verdict == "agrees":
        cells[-1] += " on edge rows"
    cause = repaired.cause or repaired.export_failure or own.cause
    return f"| {api} | {' | '.join(cells)} | {managed} | {cause} |"


def verdict_cell(verdict: Verdict) -> str:
    return verdict if verdict is Verdict.AGREES else f"**{verdict}**"


def main(pattern: str = "") -> None:
    os.environ.update(NO_LOCALES)
    with tempfile.TemporaryDirectory() as folder, engines_kept():
        results = [(entry, cells_of(Path(folder, entry["name"]))) for entry in train(Path(folder), pattern)]
    if pattern:
        print(*(row(entry["name"], *both) for entry, both in results), sep="\n")
        return
    versions = results[0][1][0].versions
    faithful = sum(not own.exit_code for _, (own, _, _) in results)
    repaired = sum(not ours.exit_code for _, (_, ours, _) in results)
    managed = sum(cell == "agrees" for _, (_, _, cell) in results)
    lines = [
        _INTRODUCTION,
        f"\nWith ML.NET {versions['mlnet']}, on ONNX Runtime {versions['onnxruntime_native']} (.NET) and "
        f"{versions['onnxruntime_python']} (Python), {faithful} of {len(results)} agree on all rows as "
        f"ML.NET exports them, and {repaired} once repaired. {managed} run in the managed runtime.",
    ]
    for group in dict.fromkeys(entry["group"] for entry, _ in results):
        lines += [
            f"\n## {group}\n",
            "| Pipeline | Rows | Edge rows | Repaired | Managed | Cause and workaround |",
            "|---|---|---|---|---|---|",
        ]
        lines += [row(entry["api"], *both) for entry, both in results if entry["group"] == group]
    PAGE.write_text("\n".join(lines) + "\n", "utf-8", newline="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
