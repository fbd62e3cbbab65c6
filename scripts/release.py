"""`./dev release [FOLDER]`: builds the wheels, the sdist and the NuGet packages, by default into dist/."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from publish import BUNDLE_VARIABLE, ROOT, BuildError, build_lock, publish_bundle, run_sdk

# The platforms for which NuGet has ONNX Runtime's native library.
RUNTIMES = ("linux-x64", "linux-arm64", "win-x64", "win-arm64", "osx-arm64")
PACKAGES = ("OnnxBridge.Protos", "OnnxBridge.TestData")
_PYTHON_FILES = ("onnx_dotnet_bridge-*.whl", "onnx_dotnet_bridge-*.tar.gz")


def release(folder: Path) -> list[Path]:
    """Replace any earlier release in `folder`, once every file of the new one has been built and checked."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "built")
        _build_python("--sdist", built)
        for runtime in RUNTIMES:
            print(f"Building the wheel for {runtime}...", file=sys.stderr)
            publish_bundle(runtime, Path(scratch, runtime))
            _build_python("--wheel", built, **{BUNDLE_VARIABLE: str(Path(scratch, runtime))})
        _run_module("twine", "check", "--strict", *map(str, _matching(built, *_PYTHON_FILES)))
        print("Building the NuGet packages...", file=sys.stderr)
        with build_lock():
            for package in PACKAGES:
                run_sdk("pack", package, "--configuration", "Release", "--output", str(built))
        for path in _matching(folder, *_PYTHON_FILES, *(f"{package}.*nupkg" for package in PACKAGES)):
            path.unlink()
        return [Path(shutil.move(path, folder)) for path in sorted(built.iterdir())]


def _matching(folder: Path, *patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern)]


def _build_python(kind: str, folder: Path, **variables: str) -> None:
    _run_module("build", kind, "--no-isolation", "--outdir", str(folder), str(ROOT), **variables)


def _run_module(module: str, *arguments: str, **variables: str) -> None:
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise BuildError(f"{done.stdout}{done.stderr}`python -m {module}` failed: see above.")


def main() -> int:
    parser = argparse.ArgumentParser("./dev release", description="Build every file of a release.")
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "dist", help="by default, dist/")
    try:
        for path in release(parser.parse_args().folder):
            print(f"{path.stat().st_size / 1e6:5.1f} MB  {path}")
    except (BuildError, OSError) as error:
        print(error, file=sys.stderr)
        return 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
