"""`conform` on ONNX's node cases, on both engines, beside a plain Python loop. Whole processes are timed."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import Ratio, median_seconds, show

from bridge import conformance

LIMIT = 2.5


def python(bytecode: Path, *arguments: str | Path) -> str:
    # Both run from bytecode, as installed packages do, whatever the checkout has.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(bytecode)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, env=env).stdout


def main() -> int:
    with conformance.collect(suite="node") as cases, tempfile.TemporaryDirectory() as scratch:
        results, run = Path(scratch, "results.json"), partial(python, Path(scratch, "bytecode"))
        loop = partial(run, Path(__file__).with_name("plain_loop.py"), cases[0].path.parent)
        conform = partial(run, "-m", "bridge", "conform", "--onnx-suite", "node", "--json", results)
        seconds = median_seconds({"loop": loop, "conform": conform})
        report = json.loads(results.read_text())
        print(f"The plain loop passes {loop().strip()}.")
    for engine, totals in report["totals"].items():
        print(f"{engine}: {', '.join(f'{count} {status}' for status, count in totals.items())}")
    print()
    work = "`conform` on two engines, beside a plain loop on one"
    ratio = Ratio(work, seconds["conform"], seconds["loop"], LIMIT, charted=True)
    return show([ratio], "Plain loop", report["versions"])


if __name__ == "__main__":
    sys.exit(main())
