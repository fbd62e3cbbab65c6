"""A user's .NET library as an engine."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bridge import ir
from bridge.dotnet import host
from bridge.dotnet.user_engine import UserEngine
from bridge.files import StrPath

_engine = cache(UserEngine)


def start(name: str, ort_dir: StrPath | None) -> dict[str, str]:
    host.start(ort_dir)
    return {"dotnet": host.versions()["dotnet"], name: _engine(name).version}


@dataclass(frozen=True)
class Session:
    """A model file, which the library opens at each run."""

    name: str
    path: Path
    types: Mapping[str, ir.Type | None]

    def run_data(self, names: list[str], inputs: dict[str, ir.Data]) -> list[ir.Data]:
        return _engine(self.name).run(self.path, inputs, {name: self.types[name] for name in names})
