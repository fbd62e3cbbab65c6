"""What the benchmarks share: timing beside a peer in the same run, and a table of ratios."""

import os
import pickle
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

RESULTS = "BENCHMARK_RESULTS"
"""The environment variable that names a file, to which `show` writes its ratios for `all.py`."""

# The sum of the peaks of a command's process and of its engines' processes, which still run. Linux only.
# ru_maxrss would start at the peak of the benchmark's own process, since a child inherits it.
_PEAK = r"""import re, sys, bridge
from pathlib import Path
from bridge.engines.pool import engines_kept
with engines_kept():
    assert getattr(bridge, sys.argv[1])(*sys.argv[2:]).verdict == "agrees"
    engines = [pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()]
    reports = [Path("/proc", pid, "status").read_text() for pid in ["self", *engines]]
    print(sum(int(re.findall(r"VmHWM:\s*(\d+)", report)[0]) for report in reports))"""


class Median(float):
    """The median of some rounds, which keeps them when it is scaled to another unit."""

    rounds: tuple[float, ...]

    @classmethod
    def of(cls, rounds: Iterable[float]) -> Self:
        median = cls(statistics.median(kept := tuple(rounds)))
        median.rounds = kept
        return median

    def __mul__(self, factor: float) -> "Median":
        return Median.of(value * factor for value in self.rounds)

    def __truediv__(self, other: float) -> "Median":
        if isinstance(other, Median):
            return Median.of(ours / theirs for ours, theirs in zip(self.rounds, other.rounds, strict=True))
        return self * (1 / other)

    __rmul__ = __mul__


@dataclass(frozen=True)
class Ratio:
    """Our figure beside a peer's, in one unit. `limit` is the most that ours / peer may be."""

    work: str
    ours: float
    peer: float
    limit: float | None = None
    unit: str = "s"
    charted: bool = False

    @property
    def value(self) -> float:
        """If both have rounds, the median of the rounds' own ratios."""
        return self.ours / self.peer

    @property
    def spread(self) -> tuple[float, float] | None:
        """The range of the middle 80% of the rounds' ratios."""
        if len(rounds := getattr(self.value, "rounds", ())) < 2:
            return None
        deciles = statistics.quantiles(rounds, n=10, method="inclusive")
        return deciles[0], deciles[-1]

    @property
    def met(self) -> bool:
        return self.limit is None or self.value <= self.limit


def median_seconds(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, Median]:
    """Time each contender after one warm-up. They take turns, so that a busy spell slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + rounds):
        for name, work in contenders.items():
            start = clock()
            work()
            times[name].append(clock() - start)
    return {name: Median.of(seconds[1:]) for name, seconds in times.items()}


def load_project(name: str, folder: Path) -> None:
    """Build one of the C# peers into `folder`, and load it."""
    from bridge import dotnet

    build = ["dotnet", "build", Path(__file__).parent / name, "-c", "Release", "--disable-build-servers"]
    subprocess.run([*build, "-o", folder], check=True, stdout=sys.stderr)
    dotnet.load_assembly(folder / f"{name}.dll")


def private_megabytes() -> float:
    """Linux only."""
    return int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def peak_megabytes(function: str, *paths: Path) -> float:
    """Call `bridge.validate` or `bridge.export` in a new process, and add up its processes' peaks."""
    return int(subprocess.check_output([sys.executable, "-c", _PEAK, function, *paths])) * 1024 / 1e6


def table(ratios: Iterable[Ratio], peer: str = "Peer") -> str:
    lines = [f"| Work | Bridge | {peer} | Ratio | Spread |", "|---|---|---|---|---|"]
    for row in ratios:
        ours, theirs = (f"{float(f'{figure:.3g}'):,g} {row.unit}".strip() for figure in (row.ours, row.peer))
        spread = "{:.2f}-{:.2f}".format(*row.spread) if row.spread else ""
        lines.append(f"| {row.work} | {ours} | {theirs} | {row.value:.2f} | {spread} |")
    return "\n".join(lines)


def over_limit(ratios: Iterable[Ratio]) -> str:
    missed = [f"  {row.work}: {row.value:.2f}, limit {row.limit:g}" for row in ratios if not row.met]
    return "\n".join(["These limits were missed:", *missed]) if missed else "Every limit was met."


def show(ratios: list[Ratio], peer: str, versions: Mapping[str, str]) -> int:
    """Print a Markdown table and what it was measured on. Returns the exit code: 1 if a limit is passed."""
    print(table(ratios, peer), over_limit(ratios), sep="\n\n")
    print(f"\n{platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    print(", ".join(f"{name} {version}" for name, version in versions.items()))
    if path := os.environ.get(RESULTS):
        with open(path, "wb") as file:
            pickle.dump(ratios, file)
    return 0 if all(row.met for row in ratios) else 1
