"""`./dev test`: runs every test and check, even after one fails, and lists how each went."""

import os
import subprocess
import sys
import time
from contextlib import nullcontext

from publish import ROOT, build_lock

SOLUTION = "dotnet/OnnxBridge.slnx"
PYTHON = [sys.executable, "-m"]
CHECKS = {
    "pytest": [*PYTHON, "pytest", "--quiet", "--numprocesses", "2", "--dist", "worksteal"],
    "xunit": ["dotnet", "test", SOLUTION, "--configuration", "Release", "--disable-build-servers"],
    "ruff-check": [*PYTHON, "ruff", "check"],
    "ruff-format": [*PYTHON, "ruff", "format", "--check"],
    "mypy": [*PYTHON, "mypy", "--strict"],
    "dotnet-format": ["dotnet", "format", SOLUTION, "--verify-no-changes"],
}


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in CHECKS]:
        print(f"There is no check {unknown[0]!r}. The checks are: {', '.join(CHECKS)}.", file=sys.stderr)
        return 2
    # The tests start hundreds of interpreters, each of which would compile the package anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    summary, failed = [], False
    for name in names or CHECKS:
        print(f"\n== {name}", flush=True)
        began = time.monotonic()
        with build_lock() if CHECKS[name][0] == "dotnet" else nullcontext():
            code = subprocess.run(CHECKS[name], cwd=ROOT).returncode
        failed |= code != 0
        summary.append(f"{name:<14} {'FAILED' if code else 'passed'} {time.monotonic() - began:6.1f} s")
    print("", *summary, sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
