"""`./dev test`: runs the tests and checks, even after one fails, and lists how each went."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from publish import ROOT, build_lock

SOLUTION = "dotnet/OnnxBridge.slnx"
PYTHON = [sys.executable, "-m"]
CHECKS = {
    "pytest": [*PYTHON, "pytest", "--quiet", "--numprocesses", "2", "--dist", "worksteal"],
    "xunit": ["dotnet", "test", SOLUTION, "--configuration", "Release", "-m:1"],
    "ruff-check": [*PYTHON, "ruff", "check"],
    "ruff-format": [*PYTHON, "ruff", "format", "--check"],
    "mypy": [*PYTHON, "mypy", "--strict"],
    "dotnet-format": ["dotnet", "format", SOLUTION, "--verify-no-changes"],
}
# These run only when they are named. Each is the tests that are marked `slow(suite=NAME)`.
SLOW_SUITES = [
    "exports",
    "generated",
    "interrupts",
    "libraries",
    "managed",
    "netstandard",
    "onnx-suite",
    "picture-diffs",
    "python-exports",
    "pytorch",
    "release",
    "text-diffs",
    "windows",
]
COMMANDS = CHECKS | {
    name: [*PYTHON, "pytest", "--quiet", "-m", f"slow(suite='{name}')"] for name in SLOW_SUITES
}
# PyTorch is too large for the default environment.
COMMANDS["pytorch"][1:1] = ["scripts/environments.py", "pytorch"]
COMMANDS["pytorch"].append("tests/frameworks/pytorch_suite.py")
# These libraries would hold back the default environment's scikit-learn.
COMMANDS["libraries"][1:1] = ["scripts/environments.py", "libraries"]
COMMANDS["libraries"] += ["-o", "python_files=*_suite.py", "tests/frameworks/libraries"]
COMMANDS["libraries"].append("tests/managed/test_library_files.py")
# This too runs only when it is named: the frameworks' default tests, on the oldest versions that we declare.
COMMANDS["floors"] = [sys.executable, "scripts/environments.py", "floors", *CHECKS["pytest"][1:]]
COMMANDS["floors"].append("tests/frameworks")


def run(name: str, *, live: bool) -> tuple[int, float, str]:
    """A check's exit code, its seconds, and what it printed, unless that was shown live."""
    with build_lock() if COMMANDS[name][0] == "dotnet" else nullcontext():
        began = time.monotonic()
        output = None if live else subprocess.PIPE
        done = subprocess.run(
            COMMANDS[name], cwd=ROOT, stdout=output, stderr=subprocess.STDOUT, text=True, errors="replace"
        )
    return done.returncode, time.monotonic() - began, done.stdout or ""


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in COMMANDS]:
        print(f"There is no check {unknown[0]!r}. The checks are: {', '.join(COMMANDS)}.", file=sys.stderr)
        return 2
    # The tests start hundreds of interpreters, each of which would compile the package anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # In each of them, OpenBLAS would start threads that spin.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # The tests write their text files, and read their children's output, as UTF-8. Windows' default differs.
    os.environ["PYTHONUTF8"] = "1"
    # The tests also build C# projects. Starting a compiler takes longer than compiling any of them,
    # and none of the SDK's processes lives long enough to gain from being profiled.
    os.environ.update(UseSharedCompilation="true", DOTNET_TieredPGO="0")
    names = names or list(CHECKS)
    summary, failed = [], False
    # The others take turns beside the first, in the time that it leaves idle.
    beside = ThreadPoolExecutor(1)
    try:
        others = {name: beside.submit(run, name, live=False) for name in names[1:]}
        for name in names:
            print(f"\n== {name}", flush=True)
            code, seconds, output = others[name].result() if name in others else run(name, live=True)
            print(output, end="")
            failed |= code != 0
            summary.append(f"{name:<14} {'FAILED' if code else 'passed'} {seconds:6.1f} s")
    finally:
        beside.shutdown(cancel_futures=True)
        subprocess.run(["dotnet", "build-server", "shutdown", "--vbcscompiler"], stdout=subprocess.DEVNULL)
    print("", *summary, sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
