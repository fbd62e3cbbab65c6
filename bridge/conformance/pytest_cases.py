"""Case folders as pytest tests, one for each case and engine. Engines run in worker processes."""

from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from bridge.conformance.cases import CaseFolder, collect
from bridge.conformance.results import Result, Status
from bridge.conformance.runner import check_cases, check_timeout, choose_engines, engine_worker
from bridge.errors import BridgeError
from bridge.text import printable, printable_lines


class Cases:
    """Registered as a plugin once there are folders."""

    def __init__(self, config: pytest.Config, folders: list[Path]) -> None:
        names = config.getoption("onnx_engines") or config.getini("onnx_engines")
        self._timeout = config.getoption("onnx_timeout")
        try:
            check_timeout(self._timeout)
            engines = choose_engines(names.lower().replace(",", " ").split())
            with collect(folders) as cases:
                self._cases = cases
        except BridgeError as error:
            raise pytest.UsageError(printable(str(error))) from None
        self._workers = {name: engine_worker(name, config.getoption("onnx_ort_dir")) for name in engines}

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            for case in self._cases:
                for engine in self._workers:
                    name = f"{printable(case.name)}[{engine}]"
                    check = partial(self._check, case, engine)
                    item = CaseItem.from_parent(
                        collector, name=name, nodeid=f"onnx-cases::{name}", check=check
                    )
                    report.result.append(item)
        return report

    def pytest_unconfigure(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def _check(self, case: CaseFolder, engine: str) -> tuple[Path, Result]:
        return case.path, check_cases([case], engine, self._workers[engine], self._timeout)[0]


class CaseItem(pytest.Item):
    def __init__(self, *, check: "partial[tuple[Path, Result]]", **arguments: Any) -> None:
        super().__init__(**arguments)
        self._check = check

    def runtest(self) -> None:
        try:
            folder, result = self._check()
        except BridgeError as error:
            raise pytest.fail.Exception(printable_lines(str(error)), pytrace=False) from None
        message = printable_lines(f"{result.status}: {folder}\n{result.detail}")
        if result.status is Status.UNSUPPORTED and self.config.getoption("onnx_allow_unsupported"):
            raise pytest.skip.Exception(message)
        if result.status is not Status.PASS:
            pytest.fail(message, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
