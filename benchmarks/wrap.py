"""Calls through `dotnet.wrap`, beside pythonnet's own and one copy, and what a million of them leave."""

import asyncio
import concurrent.futures
import gc
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measure import Ratio, load_project, median_seconds, private_megabytes, show

from bridge import dotnet

CALLS, ROWS, MIXED = 20_000, 100_000, 1_000_000


def beside(
    work: str, ours: Callable[[], Any], peer: Callable[[], Any], limit: float | None, **how: Any
) -> Ratio:
    taken = median_seconds({"ours": ours, "peer": peer}, how["rounds"])
    return Ratio(work, taken["ours"] * how["scale"], taken["peer"] * how["scale"], limit, how["unit"])


def frame() -> pd.DataFrame:
    random = np.random.default_rng(0)
    whole = {name: random.integers(0, 1000, ROWS) for name in ("Id", "Count", "Visits")}
    real = {name: random.random(ROWS) for name in ("Price", "Tax", "Score")}
    texts = {name: random.choice(["Oslo", "Zürich", "basic", "pro"], ROWS) for name in ("City", "Plan")}
    made = pd.DataFrame(
        whole | real | texts | {"Weight": random.random(ROWS, np.float32), "IsPaid": real["Tax"] > 0.5}
    )
    return made[["Id", "Count", "Price", "Tax", "Weight", "IsPaid", "City", "Plan", "Score", "Visits"]]


def by_pythonnet(library: Any, rows: pd.DataFrame) -> pd.DataFrame:
    made = library.Work.Rows([library.Row(*row) for row in rows.itertuples(index=False)])
    return pd.DataFrame([[getattr(row, name) for name in rows.columns] for row in made], columns=rows.columns)


async def mixed(work: Any, count: int) -> None:
    small = np.ones(100, np.float32)
    for _ in range(count // 10):
        (
            work.Length(small),
            work.Take(small),
            work.Copy(small),
            work.Counts(["a", "b"]),
            work.Apply(lambda x: x + 1),
        )
        for call in (work.Fail, lambda: work.Length("text"), lambda: work.Apply(lambda _: 1 / 0)):
            with suppress(ValueError, TypeError, ZeroDivisionError):
                call()
        await work.Later(small)
        (task := work.Forever()).cancel()
        with suppress(concurrent.futures.CancelledError):
            task.result()


def left_after(work: Any, count: int) -> tuple[int, float]:
    """The handles and the megabytes, once both collectors have run."""
    from System import GC, GCCollectionMode

    asyncio.run(mixed(work, count))
    for _ in range(3):
        gc.collect()
        GC.Collect(2, GCCollectionMode.Aggressive, True, True)
        time.sleep(0.3)
    return dotnet.live_handles(), private_megabytes()


def main(folder: Path) -> int:
    load_project("WrappedCalls", folder)
    import Crossing

    plain, work, rows = Crossing.Work, dotnet.wrap(Crossing.Work), frame()
    large, million = np.ones(2**24, np.float32), np.ones(1_000_000, np.float32)
    assert work.Rows(rows).to_pandas().astype(rows.dtypes).equals(rows)
    often: Any = {"rounds": 41, "scale": 1e3 / 20, "unit": "ms"}

    def repeated(call: Callable[[], Any]) -> Callable[[], Any]:
        return lambda: all(call() is not None for _ in range(20))

    ratios = [
        beside(
            "A span of 64 MiB, beside pythonnet's call of `int Same(int)`",
            lambda: [work.Length(large) for _ in range(CALLS)],
            lambda: [plain.Same(1) for _ in range(CALLS)],
            1,
            **{"rounds": 41, "scale": 1e6 / CALLS, "unit": "µs"},
        ),
        beside(
            "1,000,000 floats to a `float[]`, beside `numpy.copy`",
            repeated(lambda: work.Take(million)),
            repeated(million.copy),
            1.5,
            **often,
        ),
        beside(
            "The same, beside the floor: .NET's own `Clone` of such an array",
            repeated(lambda: work.Take(million)),
            repeated(dotnet.to_clr_array(million).Clone),
            1.5,
            **often,
        ),
        beside(
            "1,000,000 floats back from a `List<float>`",
            repeated(work.Give),
            repeated(million.copy),
            1.5,
            **often,
        ),
        beside(
            "100,000 rows to records and back, beside a pythonnet loop",
            lambda: work.Rows(rows),
            lambda: by_pythonnet(Crossing, rows),
            0.05,
            **{"rounds": 3, "scale": 1e3, "unit": "ms"},
        ),
    ]
    (handles, before), (left, after) = left_after(work, MIXED // 10), left_after(work, MIXED)
    assert left == handles, f"{left - handles} handles were left"
    ratios.append(
        Ratio("Memory after 1,000,000 more mixed calls, which leave no handle", after, before, 1.05, "MB")
    )
    return show(ratios, "Peer", dotnet.versions())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
