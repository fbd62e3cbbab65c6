"""The slow suites' conda environments. `environments.py NAME ARGUMENT...` runs Python in one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from publish import ROOT


def conda_environment(name: str, *options: str) -> Path:
    """The folder .venv-NAME, which is first made from environment-NAME.yml if that is new or has changed."""
    prefix, wanted = ROOT / f".venv-{name}", ROOT / f"environment-{name}.yml"
    installed = prefix / ".installed"
    if installed.exists() and installed.read_bytes() == wanted.read_bytes():
        return prefix
    tools = ("micromamba", "mamba", "conda", os.getenv("MAMBA_EXE", ""), os.getenv("CONDA_EXE", ""))
    if (conda := next(filter(shutil.which, tools), None)) is None:
        sys.exit(f"Installing {wanted.name} needs micromamba, mamba or conda.")
    print(f"Installing {wanted.name} into {prefix.name}...", flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    command = [conda, "env", "create", "--quiet", "--yes", "--prefix", str(prefix), "--file", str(wanted)]
    if subprocess.run([*command, *options]).returncode:
        sys.exit(f"{conda} could not install {wanted.name}: see above.")
    shutil.copy(wanted, installed)
    return prefix


def main(name: str, *arguments: str) -> int:
    python = conda_environment(name) / ("python.exe" if os.name == "nt" else "bin/python")
    return subprocess.run([str(python), *arguments], env={**os.environ, "PYTHONPATH": str(ROOT)}).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
