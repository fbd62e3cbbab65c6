"""What the benchmarks share: timing beside a peer in the same run, and a table of ratios."""

import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Ratio:
    """Our figure beside a peer's, in one unit. `limit` is the most that ours / peer may be."""

    work: str
    ours: float
    peer: float
    limit: float | None = None
    unit: str = "s"

    @property
    def met(self) -> bool:
        return self.limit is None or self.ours <= self.limit * self.peer


def median_seconds(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Time each contender after one warm-up. They take turns, so that a busy spell slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + rounds):
        for name, work in contenders.items():
            start = clock()
            work()
            times[name].append(clock() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def load_project(name: str, folder: Path) -> None:
    """Build one of the C# peers into `folder`, and load it."""
    from bridge import dotnet

    build = ["dotnet", "build", Path(__file__).parent / name, "-c", "Release", "--disable-build-servers"]
    subprocess.run([*build, "-o", folder], check=True, stdout=sys.stderr)
    dotnet.load_assembly(folder / f"{name}.dll")


def private_megabytes() -> float:
    """Outside Linux, the figure also counts mapped files, and reading it starts .NET."""
    if sys.platform != "linux":
        from bridge.dotnet.host import clr_type

        return clr_type("System.Environment").WorkingSet / 1e6
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def show(ratios: list[Ratio], peer: str, versions: Mapping[str, str]) -> int:
    """Print a Markdown table and what it was measured on. Returns the exit code: 1 if a limit is passed."""
    print(f"| Work | Bridge | {peer} | Ratio | Limit |\n|---|---|---|---|---|")
    for row in ratios:
        limit = "" if row.limit is None else f"{row.limit:g}{'' if row.met else ' (missed)'}"
        figures = f"{row.ours:.3g} {row.unit} | {row.peer:.3g} {row.unit} | {row.ours / row.peer:.2f}"
        print(f"| {row.work} | {figures} | {limit} |")
    print(f"\n{platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    print(", ".join(f"{name} {version}" for name, version in versions.items()))
    return 0 if all(row.met for row in ratios) else 1
