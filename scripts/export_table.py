"""Writes docs/mlnet-exports.md, by training and validating each pipeline of OnnxBridge.Fixtures."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from publish import ROOT, build_lock

from bridge import mlnet
from bridge.conformance.pool import engines_kept

PAGE = ROOT / "docs" / "mlnet-exports.md"
PROJECT = ROOT / "dotnet" / "OnnxBridge.Fixtures"
LIBRARY = PROJECT / "bin" / "Release" / "net8.0" / "OnnxBridge.Fixtures.dll"
# With this in its environment, glibc finds no installed locale, as in a slim container.
NO_LOCALES = {"LOCPATH": os.devnull}
_INTRODUCTION = """# Which ML.NET exports are faithful

Each row is a small pipeline that was trained, saved, loaded, exported and run through
[`validate --probe`](validate.md), on a system with no en_US.UTF-8 locale. "Rows" is the verdict on 60
ordinary rows, some with values unseen in training, and "Edge rows" that on NaN, empty text and the like.
A verdict holds for that pipeline: validate your own.

`./dev python scripts/export_table.py` writes this page, and a test holds it to a new run."""


def train(folder: Path) -> list[dict[str, str]]:
    """Write the fixtures to `folder`, and give the index of the transforms and trainers."""
    with build_lock():
        build = ["dotnet", "build", str(PROJECT), "-c", "Release", "-v", "quiet", "--disable-build-servers"]
        subprocess.run(build, check=True)
    subprocess.run(["dotnet", str(LIBRARY), str(folder)], check=True)
    index: list[dict[str, str]] = json.loads((folder / "index.json").read_text())
    return index


def validate(folder: Path) -> mlnet.Validation:
    return mlnet.validate(folder / "model.zip", folder / "data.csv", probe=True)


def row(api: str, result: mlnet.Validation) -> str:
    verdicts = [result.verdict if result.export_failure else part.verdict for part in result.parts.values()]
    cells = [verdict if verdict is mlnet.Verdict.AGREES else f"**{verdict}**" for verdict in verdicts]
    return f"| {api} | {' | '.join(cells)} | {result.cause} |"


def main() -> None:
    os.environ.update(NO_LOCALES)
    with tempfile.TemporaryDirectory() as folder, engines_kept():
        results = [(entry, validate(Path(folder, entry["name"]))) for entry in train(Path(folder))]
    versions = results[0][1].versions
    faithful = sum(result.verdict is mlnet.Verdict.AGREES for _, result in results)
    lines = [
        _INTRODUCTION,
        f"\nWith ML.NET {versions['mlnet']}, on ONNX Runtime {versions['onnxruntime_native']} (.NET) and "
        f"{versions['onnxruntime_python']} (Python), {faithful} of {len(results)} agree on all rows.",
    ]
    for group in dict.fromkeys(entry["group"] for entry, _ in results):
        lines += [
            f"\n## {group}\n",
            "| Pipeline | Rows | Edge rows | Cause, and the way round |",
            "|---|---|---|---|",
        ]
        lines += [row(entry["api"], result) for entry, result in results if entry["group"] == group]
    PAGE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
