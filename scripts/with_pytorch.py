"""Runs Python with these arguments in .venv-pytorch, which is first made from environment-pytorch.yml."""

import os
import subprocess
import sys

from environments import conda_environment
from publish import ROOT


def main(arguments: list[str]) -> int:
    python = conda_environment("pytorch") / ("python.exe" if os.name == "nt" else "bin/python")
    return subprocess.run([str(python), *arguments], env={**os.environ, "PYTHONPATH": str(ROOT)}).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
