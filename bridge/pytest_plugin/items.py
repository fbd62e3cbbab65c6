"""A test for each case and engine. Each engine has one worker process for each pytest process."""

import os
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from bridge.conformance import Result, Status, collect
from bridge.conformance.engines import ENGINES
from bridge.conformance.worker import Lost, Worker
from bridge.errors import BridgeError, SetupError
from bridge.report.terminal import printable

_MAX_TIMEOUT = 7 * 24 * 3600


class Cases:
    """The plugin, once it has folders."""

    def __init__(self, config: pytest.Config) -> None:
        def setting(name: str) -> Any:
            return config.getoption(f"onnx_{name}") or config.getini(f"onnx_{name}")

        self.engines = list(dict.fromkeys(setting("engines").lower().replace(",", " ").split()))
        if not self.engines or not set(self.engines) <= set(ENGINES):
            raise pytest.UsageError(f"--onnx-engines takes {', '.join(ENGINES)}, got {setting('engines')!r}")
        self.allow_unsupported = bool(setting("allow_unsupported"))
        self._timeout = _seconds(setting("timeout"))
        self._ort_dir = None
        if setting("ort_dir"):
            base = config.invocation_params.dir if config.getoption("onnx_ort_dir") else config.rootpath
            self._ort_dir = base / setting("ort_dir")
            if not self._ort_dir.is_dir():
                raise pytest.UsageError(f"--onnx-ort-dir: {self._ort_dir} is not a folder")
        self._folders = _folders(config)
        self._workers: dict[str, Worker[dict[str, str]]] = {}
        self._broken: dict[str, Result] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        # Not through pytest's own walk, which would pass over a case in a folder called build or dist.
        report = yield
        if isinstance(collector, pytest.Session) and report.passed:
            for folder in self._folders:
                inside = folder.is_relative_to(collector.config.rootpath)
                shown = folder.relative_to(collector.config.rootpath) if inside else folder
                nodeid = printable(shown.as_posix())
                case = Case.from_parent(collector, name=printable(folder.name), path=folder, nodeid=nodeid)
                case.cases = self
                report.result.append(case)
        return report

    def pytest_unconfigure(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def check(self, folder: Path, name: str) -> Result:
        if name in self._broken:
            return self._broken[name]
        engine = ENGINES[name]
        if name not in self._workers:
            self._workers[name] = Worker(f"the {name} engine", partial(engine.start, self._ort_dir))
        try:
            (answer,) = self._workers[name].call_each([partial(engine.check, folder)], self._timeout)
        except SetupError as error:
            return self._broken.setdefault(name, Result(Status.ERROR, str(error)))
        if isinstance(answer, Lost):
            return Result(Status.TIMEOUT if answer.timed_out else Status.CRASH, answer.detail)
        return answer


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) <= _MAX_TIMEOUT:
            return float(text)
    except ValueError:
        pass
    raise pytest.UsageError(f"--onnx-timeout takes seconds above 0 and up to {_MAX_TIMEOUT}, got {text!r}")


def _folders(config: pytest.Config) -> list[Path]:
    """The command line's cases; else the ini file's, as far as they lie in the paths that pytest is given."""
    here = config.invocation_params.dir
    asked = [here / path for path in config.getoption("onnx_cases") or ()]
    try:
        with collect(asked or config.getini("onnx_cases")) as cases:
            folders = [case.path for case in cases]
    except BridgeError as error:
        raise pytest.UsageError(f"--onnx-cases: {printable(str(error))}") from None
    # config.args is not the same in xdist's workers; the parsed arguments are.
    named = [Path(os.path.abspath(here / path)) for path in config.getoption("file_or_dir") or ()]
    if asked or not named:
        return folders
    return [folder for folder in folders if any(map(folder.is_relative_to, named))]


class Case(pytest.Collector):
    cases: Cases

    def collect(self) -> Iterator[pytest.Item]:
        for engine in self.cases.engines:
            item = Check.from_parent(self, name=engine)
            item.cases = self.cases
            item.add_marker("onnx_case")
            yield item


class Check(pytest.Item):
    """One case on the engine that it is named after."""

    cases: Cases

    def runtest(self) -> None:
        result = self.cases.check(self.path, self.name)
        detail = "\n".join(map(printable, f"{result.status}: {result.detail}".split("\n")))
        if result.status is Status.UNSUPPORTED and self.cases.allow_unsupported:
            raise pytest.skip.Exception(detail, _use_item_location=True)
        if result.status is not Status.PASS:
            pytest.fail(detail, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{printable(self.path.name)} on {self.name}"
