"""Runs Python with these arguments in .venv-pytorch, which is first made from environment-pytorch.yml."""

import os
import shutil
import subprocess
import sys

from publish import ROOT

PREFIX, WANTED = ROOT / ".venv-pytorch", ROOT / "environment-pytorch.yml"
INSTALLED = PREFIX / ".installed"


def install() -> None:
    tools = ("micromamba", "mamba", "conda", os.getenv("MAMBA_EXE", ""), os.getenv("CONDA_EXE", ""))
    if (conda := next(filter(shutil.which, tools), None)) is None:
        sys.exit("Installing PyTorch needs micromamba, mamba or conda.")
    print(f"Installing {WANTED.name} into {PREFIX.name}...", flush=True)
    shutil.rmtree(PREFIX, ignore_errors=True)
    command = [conda, "env", "create", "--quiet", "--yes", "--prefix", str(PREFIX), "--file", str(WANTED)]
    if subprocess.run(command).returncode:
        sys.exit(f"{conda} could not install {WANTED.name}: see above.")
    shutil.copy(WANTED, INSTALLED)


def main(arguments: list[str]) -> int:
    if not INSTALLED.exists() or INSTALLED.read_bytes() != WANTED.read_bytes():
        install()
    python = PREFIX / ("python.exe" if os.name == "nt" else "bin/python")
    return subprocess.run([str(python), *arguments], env={**os.environ, "PYTHONPATH": str(ROOT)}).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
