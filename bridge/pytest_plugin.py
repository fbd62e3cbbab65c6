"""The pytest plugin's options. Pytest loads this on every run, so the rest waits until a folder is named."""

from collections.abc import Generator
from pathlib import Path

import pytest

__all__: list[str] = []


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("onnx-bridge", "ONNX test cases")
    text = "A case folder, or a folder to search for them. Each case and engine is a test."
    group.addoption("--onnx-cases", action="append", metavar="FOLDER", help=text)
    parser.addini("onnx_cases", text, type="paths")
    text = "The engines to run on, separated by commas (default: dotnet,python). "
    text += "Your own is package.module:Backend or MyRuntime.dll."
    group.addoption("--onnx-engines", metavar="NAMES", help=text)
    parser.addini("onnx_engines", text, type="args", default=["dotnet", "python"])
    text = "Run .NET on the ONNX Runtime in this build output folder."
    group.addoption("--onnx-ort-dir", metavar="FOLDER", help=text)
    parser.addini("onnx_ort_dir", text)
    text = "The time allowed for one case on one engine (default: 60)."
    group.addoption("--onnx-timeout", type=float, metavar="SECONDS", help=text)
    parser.addini("onnx_timeout", text, default="60")
    text = "Skip the cases that an engine declines, instead of failing them."
    group.addoption("--onnx-allow-unsupported", action="store_true", help=text)
    parser.addini("onnx_allow_unsupported", text, type="bool")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Session) and (folders := _folders(collector.config)):
        from bridge.conformance.pytest_cases import Cases

        report.result.append(Cases.from_parent(collector, name="onnx", nodeid="onnx", folders=folders))
    return report


def _folders(config: pytest.Config) -> list[Path]:
    here = config.invocation_params.dir
    if given := config.getoption("onnx_cases"):
        return [here / folder for folder in given]
    folders: list[Path] = config.getini("onnx_cases")
    if not folders or config.args_source is not pytest.Config.ArgsSource.ARGS:
        return folders
    # Who names paths on the command line wants only what is in them.
    named = [(here / arg).resolve() for arg in config.args]
    configured = [folder.resolve() for folder in folders]
    inside = [path for path in named if path.is_dir() and any(map(path.is_relative_to, configured))]
    return [*inside, *(f for f in configured if f not in inside and any(map(f.is_relative_to, named)))]
