"""Case folders as pytest nodes. Each engine has one worker process, which all its tests share."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from bridge.conformance import CaseFolder, Report, Status, collect
from bridge.conformance.runner import check_cases, choose_engines, start_users_engines
from bridge.engines import naming
from bridge.engines.pool import check_timeout, engine_worker
from bridge.engines.sessions import is_library
from bridge.errors import BridgeError, InvalidValueError, MissingFileError
from bridge.text import printable, printable_lines
from bridge.worker import Worker

__all__ = ["Cases", "UncheckedOutputWarning"]


class UncheckedOutputWarning(UserWarning):
    """A case passed, but one of its outputs has no expected value or too wide a tolerance."""


class Cases(pytest.Collector):
    """All cases, and the workers that run them. A worker of our own engines starts with its first test."""

    def __init__(self, *, folders: list[Path], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._folders = folders
        self._workers: dict[str, Worker[dict[str, str]]] = {}

    def collect(self) -> Iterator[pytest.Item]:
        resources = ExitStack()
        self.config.add_cleanup(resources.close)
        try:
            self._timeout = _timeout(self.config)
            ort_dir = _ort_dir(self.config)
            engines = _engines(self.config)
            cases = resources.enter_context(collect(self._folders))
            for name in choose_engines(list(engines.values())):
                self._workers[name] = engine_worker(name, ort_dir)
                resources.callback(self._workers[name].close)
            start_users_engines(self._workers)
        except BridgeError as error:
            raise self.CollectError(printable_lines(str(error))) from None
        for case in cases:
            for given, name in engines.items():
                label = printable(f"{case.name}[{given}]")
                yield CaseTest.from_parent(self, name=label, cases=self, case=case, engine=name)

    def failure(self, case: CaseFolder, engine: str) -> str | None:
        """Run a case and judge it as `conform` does. Return why it fails or None, or skip the test."""
        try:
            result = check_cases([case], {engine: self._workers[engine]}, self._timeout)[0][engine]
        except BridgeError as error:
            return str(error)
        if result.status is Status.PASS:
            for gap in result.unchecked:
                text = printable(f"{case.name} passed on {engine}, but {gap}")
                warnings.warn_explicit(text, UncheckedOutputWarning, str(case.path), 0)
            return None
        allow = self.config.getoption("onnx_allow_unsupported") or self.config.getini(
            "onnx_allow_unsupported"
        )
        text = f"{result.status} on {engine}: {result.detail}"
        if not Report((engine,), {}, (), allow).is_fault(case, result):
            pytest.skip(printable_lines(result.known or text))
        return f"{text}\n\ncase: {case.path}"


class CaseTest(pytest.Item):
    """One case on one engine."""

    def __init__(self, *, cases: Cases, case: CaseFolder, engine: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._failure = partial(cases.failure, case, engine)
        self._folder = case.path

    def runtest(self) -> None:
        if (text := self._failure()) is not None:
            pytest.fail(printable_lines(text), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self._folder, 0, self.name


def _engines(config: pytest.Config) -> dict[str, str]:
    """The engines by their given names. A library in the configuration file is found from its folder."""
    folder, text = config.invocation_params.dir, config.getoption("onnx_engines")
    if text is None:
        text = ",".join(config.getini("onnx_engines"))
        folder = config.inipath.parent if config.inipath else folder
    return {name: str(folder / name) if is_library(name) else name for name in naming.split(text)}


def _timeout(config: pytest.Config) -> float:
    given = config.getoption("onnx_timeout")
    try:
        seconds = float(config.getini("onnx_timeout") if given is None else given)
    except (TypeError, ValueError) as error:
        raise InvalidValueError(f"onnx_timeout is a number of seconds: {error}") from None
    check_timeout(seconds)
    return seconds


def _ort_dir(config: pytest.Config) -> Path | None:
    folder: Path
    if given := config.getoption("onnx_ort_dir"):
        folder = config.invocation_params.dir / given
    elif given := config.getini("onnx_ort_dir"):
        folder = (config.inipath.parent if config.inipath else config.invocation_params.dir) / given
    else:
        return None
    if not folder.is_dir():
        raise MissingFileError(f"{folder}: no such build output folder")
    return folder
