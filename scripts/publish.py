"""Publishes the C# projects and their NuGet packages to bridge/dotnet/lib, if that is stale.

`./dev` and the wheel's build call it. A release publishes the same bundle for other platforms.
"""

import filecmp
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import natives
import notices

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "dotnet"
LIBRARY = ROOT / "bridge" / "dotnet" / "lib"
STAMP = LIBRARY / "sources.sha256"
# Names the folder of a bundle that a wheel takes in place of LIBRARY.
BUNDLE_VARIABLE = "ONNX_BRIDGE_BUNDLE"
# Programs, import libraries, symbols and API docs are of no use at run time.
_UNUSED = (".exe", ".lib", ".pdb", ".dbg", ".dwarf", ".snupkg", ".xml")


class BuildError(RuntimeError):
    """The .NET SDK is missing, the C# does not compile, or a package has no licence."""


def publish() -> None:
    """Bring the library folder up to date. Safe to call from several processes at once."""
    if _is_fresh():
        return
    with build_lock():
        if _is_fresh():  # whoever held the lock has done it
            return
        print("Building the .NET part...", file=sys.stderr)
        fingerprint = _fingerprint()  # taken first, so that an edit during the build counts as new
        with tempfile.TemporaryDirectory(dir=SOURCES / "obj") as staging:
            _publish(Path(staging), "", fingerprint)
            _install(Path(staging))
        STAMP.write_text(fingerprint)


def publish_bundle(runtime: str, folder: Path) -> None:
    """Write into an empty `folder` what bridge/dotnet/lib holds on a platform such as "win-x64"."""
    with build_lock():
        _publish(folder.resolve(), runtime, _fingerprint())


def build_lock() -> AbstractContextManager[None]:
    """Keep other builds out of the projects' bin and obj folders."""
    (SOURCES / "obj").mkdir(exist_ok=True)
    return file_lock(SOURCES / "obj" / "build.lock")


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Wait until no other process holds this lock. It ends with the block or with the process."""
    with open(path, "wb") as file:
        if sys.platform == "win32":
            import msvcrt

            while True:
                try:
                    msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                    break
                except OSError:  # LK_LOCK gives up after ten seconds
                    continue
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _publish(folder: Path, runtime: str, fingerprint: str) -> None:
    options = ["--configuration", "Release", "--output", str(folder), f"-p:SourcesHash={fingerprint[:12]}"]
    run_sdk("publish", "OnnxBridge.Bundle", *options, *([f"-p:BundleRuntime={runtime}"] if runtime else []))
    for path in list(folder.iterdir()):
        if path.suffix in _UNUSED:
            path.unlink()
    for path in folder.glob("*.dylib"):
        natives.keep_one_machine(path, runtime.removeprefix("osx-") or platform.machine())
    try:
        notices.write_notices(folder, SOURCES / "OnnxBridge.Bundle" / "obj" / "project.assets.json")
    except ValueError as error:
        raise BuildError(str(error)) from None


def _is_fresh() -> bool:
    return STAMP.is_file() and STAMP.read_text() == _fingerprint()


def _fingerprint() -> str:
    # Directory.Build.props reads the version from this line too.
    (version,) = re.findall(rb"__version__ = .*", (ROOT / "bridge" / "__init__.py").read_bytes())
    digest = hashlib.sha256(version)
    for folder, children, names in os.walk(SOURCES):
        children[:] = sorted(set(children) - {"bin", "obj", "OnnxBridge.Tests", "OnnxBridge.Fixtures"})
        for name in sorted(names):
            if name.endswith((".cs", ".csproj", ".props", ".proto")):
                path = Path(folder, name)
                digest.update(path.relative_to(SOURCES).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def run_sdk(*arguments: str) -> None:
    """Run a `dotnet` command that builds, in dotnet/. The caller holds the build lock."""
    # A conda environment that is not activated has its SDK off the PATH.
    folders = [f"{sys.prefix}/lib/dotnet", f"{sys.prefix}/dotnet", os.environ.get("DOTNET_ROOT", "")]
    with_sdk = [folder for folder in folders if folder and Path(folder, "sdk").is_dir()]
    dotnet = shutil.which("dotnet", path=os.pathsep.join([*with_sdk, *os.get_exec_path()]))
    if dotnet is None:
        raise BuildError(
            "Building from source needs the .NET SDK, and there is no `dotnet` on the PATH. Install "
            ".NET SDK 10 from https://dotnet.microsoft.com/download, or conda-forge's dotnet-sdk."
        )
    # Nothing outlives the build, unless the caller asks for the compiler's server.
    defaults = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1", "UseSharedCompilation": "false"}
    result = subprocess.run(
        # A second MSBuild process would stay, and hold the caller's pipes open.
        [dotnet, *arguments, "-m:1", "--verbosity", "quiet"],
        cwd=SOURCES,
        env=defaults | dict(os.environ),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode:
        raise BuildError(f"{result.stdout.strip()}\n`dotnet {arguments[0]}` failed: see above.")


def _install(staging: Path) -> None:
    """Move changed files in by rename: a process that has the old ones mapped goes on unharmed."""
    LIBRARY.mkdir(parents=True, exist_ok=True)
    STAMP.unlink(missing_ok=True)
    built = {path.name: path for path in staging.iterdir()}
    shutil.rmtree(LIBRARY / notices.FOLDER, ignore_errors=True)
    for name, path in built.items():
        if not (LIBRARY / name).is_file() or not filecmp.cmp(path, LIBRARY / name, shallow=False):
            path.replace(LIBRARY / name)
    for path in LIBRARY.iterdir():
        if path.name not in built:
            path.unlink()


if __name__ == "__main__":
    try:
        publish()
    except BuildError as error:
        print(error, file=sys.stderr)
        sys.exit(3)
