"""Runs the benchmarks one after another, and writes the tables and the chart of docs/performance.md.

Each table of that page follows a comment that lists its scripts. With arguments, only the tables that list
one of those scripts are measured again. A table holds the ratios that have a limit. It needs Linux, and
the page names one machine, so after moving to another, run them all.
"""

import os
import pickle
import platform
import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from chart import chart
from measure import RESULTS, Ratio, over_limit, table

from bridge import dotnet
from bridge.files import replacing

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
TABLE = re.compile(r"<!-- benchmarks: (.+) -->\n(?:\|.*\n)*")
MACHINE = re.compile(r"(?<=<!-- machine -->\n).*")


def measured(script: str) -> list[Ratio]:
    """A script's exit code does not tell a missed limit from a failure, but a failure leaves no results."""
    print(f"\n== {script}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results")
        command = [sys.executable, Path(__file__).with_name(f"{script}.py")]
        subprocess.run(command, env=os.environ | {RESULTS: str(results)}, check=False)
        if not results.exists():
            sys.exit(f"{script}.py failed, so its table was left as it is")
        return [ratio for ratio in pickle.loads(results.read_bytes()) if ratio.limit is not None]


def machine() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    found = dotnet.versions()
    return (
        f"The machine is Linux with {os.cpu_count()} cores ({processor[0]}). It runs Python "
        f"{platform.python_version()}, onnx {version('onnx')}, pythonnet {found['pythonnet']} and .NET "
        f"{found['dotnet']}, with ONNX Runtime {found['onnxruntime_native']} under .NET and "
        f"{version('onnxruntime')} under Python."
    )


def write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def main(wanted: list[str]) -> int:
    listed = [match[1] for match in TABLE.finditer(PAGE.read_text("utf-8"))]
    if unknown := set(wanted).difference(*map(str.split, listed)):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. The benchmarks are: {' '.join(listed)}.")
    missed, description = [], machine()
    for scripts in listed:
        if wanted and set(wanted).isdisjoint(scripts.split()):
            continue
        ratios = [ratio for script in scripts.split() for ratio in measured(script)]
        page = MACHINE.sub(description, PAGE.read_text("utf-8"))
        (old,) = (match[0] for match in TABLE.finditer(page) if match[1] == scripts)
        write(PAGE, page.replace(old, f"<!-- benchmarks: {scripts} -->\n{table(ratios)}\n"))
        if charted := [ratio for ratio in ratios if ratio.charted]:
            write(PAGE.with_suffix(".svg"), chart(charted))
        missed += [ratio for ratio in ratios if not ratio.met]
    print(f"\n{over_limit(missed)}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
