"""The pytest plugin's options. Every pytest run loads this file, so the rest waits until it is asked for."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("onnx-bridge", "ONNX case folders as tests")
    cases = "run each ONNX case under this folder, on each engine"
    group.addoption("--onnx-cases", action="append", metavar="FOLDER", help=cases)
    parser.addini("onnx_cases", cases, type="paths")
    for name, metavar, default, text in (
        ("engines", "NAMES", "dotnet,python", "the engines, separated by commas (dotnet,python)"),
        ("timeout", "SECONDS", "60", "the time allowed for one case on one engine (60)"),
        ("ort-dir", "FOLDER", "", "run .NET on the ONNX Runtime in this build output folder"),
    ):
        group.addoption(f"--onnx-{name}", metavar=metavar, help=text)
        parser.addini(f"onnx_{name.replace('-', '_')}", text, default=default)
    allow = "skip the cases that an engine declines, instead of failing them"
    group.addoption("--onnx-allow-unsupported", action="store_true", help=allow)
    parser.addini("onnx_allow_unsupported", allow, type="bool", default=False)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("onnx_cases") or config.getini("onnx_cases"):
        from bridge.pytest_plugin.items import Cases

        config.addinivalue_line("markers", "onnx_case: an ONNX case folder on one engine")
        config.pluginmanager.register(Cases(config), "onnx-bridge-cases")
