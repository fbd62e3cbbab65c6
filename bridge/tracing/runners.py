"""The two engines of a comparison, each in a process of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bridge import ir, serde
from bridge.compare import Difference, Tolerance, difference
from bridge.engines import naming, pool
from bridge.engines.sessions import ENGINES, LEVELS, WITH_SESSIONS, run_model
from bridge.errors import BridgeError, InvalidValueError, SetupError
from bridge.files import StrPath
from bridge.testdata.writer import MAX_EMBEDDED
from bridge.tracing.results import Answer, Values
from bridge.tracing.rounding import gross_difference
from bridge.worker import Lost

UNOPTIMIZED, DEFAULT = LEVELS[0], LEVELS[-1]


@dataclass
class Runner:
    engine: str
    ort_dir: StrPath | None
    label: str
    scratch: Path
    timeout: float
    runs: int = 0
    version: str = ""

    @property
    def is_users(self) -> bool:
        return self.engine not in ENGINES

    @property
    def optimizes(self) -> bool:
        return self.engine in ("dotnet", "python")

    def run(self, model: ir.Model | Path, feeds: Values, level: str = UNOPTIMIZED) -> Answer:
        if isinstance(model, ir.Model):
            weights = (value.const_value for value in model.graph.initializers.values())
            heavy = sum(getattr(weight, "nbytes", 0) for weight in weights) > MAX_EMBEDDED
            serde.save(model, self.scratch / "part.onnx", "part.data" if heavy else None)
            model = self.scratch / "part.onnx"
        self.runs += 1
        answer, versions = pool.call(
            self.engine, self.ort_dir, partial(_answer, self.engine, model, feeds, level), self.timeout
        )
        ours = (version for part, version in versions.items() if part.endswith(("native", "python", "onnx")))
        self.version = versions.get(self.engine, "") if self.is_users else next(ours, "")
        return answer.detail if isinstance(answer, Lost) else answer


@dataclass(frozen=True)
class Pair:
    runners: tuple[Runner, Runner]
    tolerance: Tolerance

    def run(self, model: ir.Model | Path, feeds: Values, level: str = DEFAULT) -> tuple[Answer, Answer]:
        first, second = (runner.run(model, feeds, level) for runner in self.runners)
        return first, second

    def differences(self, first: Answer, second: Answer, gross: bool = False) -> dict[str, Difference | None]:
        if isinstance(first, str) or isinstance(second, str):
            return {}
        judge = gross_difference if gross else difference
        return {name: judge(first[name], second[name], self.tolerance) for name in second}

    def differ(self, first: Answer, second: Answer) -> bool:
        return (
            isinstance(first, str) or isinstance(second, str) or any(self.differences(first, second).values())
        )


def _answer(engine: str, path: Path, feeds: Values, level: str) -> Answer:
    try:
        return run_model(engine, path, [feeds], level)[0]
    except SetupError:
        raise
    except BridgeError as error:
        return " ".join(str(error).replace(str(path), path.name).split())


def choose(
    names: Sequence[str] | None, ort_dirs: Sequence[StrPath], scratch: Path, timeout: float
) -> tuple[Runner, Runner]:
    """Make the two runners. Given one folder and two dotnet engines, the first uses the bundled runtime."""
    names = names or ("dotnet", "dotnet" if ort_dirs else "python")
    if len(names) != 2 or any(name in ENGINES and name not in WITH_SESSIONS for name in names):
        raise InvalidValueError(
            f"compare takes two engines of {', '.join(WITH_SESSIONS)} and your own, got {', '.join(names)}"
        )
    for name in names:
        naming.check(name)
    if len(ort_dirs) > names.count("dotnet"):
        raise InvalidValueError("each --ort-dir needs a dotnet engine to run on it")
    folders = list(ort_dirs)
    second, first = (
        Runner(name, folder, f"{name} ({folder})" if folder else name, scratch, timeout)
        for name in reversed(names)
        for folder in [folders.pop() if folders and name == "dotnet" else None]
    )
    if first.label == second.label:
        raise InvalidValueError(f"both engines are {first.label}: name another, or give --ort-dir")
    return first, second
