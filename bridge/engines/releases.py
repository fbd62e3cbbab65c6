"""Asks .NET's ONNX Runtime which IR versions and opsets it loads, by opening a model with no nodes."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import partial

from bridge import ir, serde
from bridge.engines import pool
from bridge.engines.sessions import kept_session
from bridge.errors import FormatError, RunError, SetupError, UnsupportedError
from bridge.files import StrPath
from bridge.worker import Lost

IR_VERSION = "IR version"
ALWAYS_LOADED = {IR_VERSION: 10, "ai.onnx": 21, "ai.onnx.ml": 4}
"""What ONNX Runtime 1.20.1 loads. It is the oldest release that the bridge runs on."""

_MAX_VERSION = 1000


def newest_loaded(wanted: Mapping[str, int], ort_dir: StrPath | None) -> tuple[str, dict[str, int]]:
    """The runtime's release and, for each of `wanted` that it refuses, the newest version that it loads.

    The keys are `IR_VERSION` and the domains of opsets.
    """
    with pool.engines_kept():
        answer, versions = pool.call("dotnet", ort_dir, partial(_limits, dict(wanted)), pool.DEFAULT_TIMEOUT)
    if isinstance(answer, Lost):
        raise SetupError(f"the dotnet engine {answer.detail}")
    return versions["onnxruntime_native"], answer


def _limits(wanted: dict[str, int]) -> dict[str, int]:
    limits = {}
    for what, version in wanted.items():
        known = ALWAYS_LOADED.get(what, 0)
        if version > known and _refuses(what, version):
            newer = range(known + 1, min(version, _MAX_VERSION))
            limits[what] = known + bisect_left(newer, True, key=partial(_refuses, what))
    return limits


def _refuses(what: str, version: int) -> bool:
    versions = ALWAYS_LOADED | {what: version}
    ir_version, value = versions.pop(IR_VERSION), ir.val("x", ir.DataType.FLOAT, [1])
    opsets = {"": versions.pop("ai.onnx"), **versions}
    model = ir.Model(ir.Graph([value], [value], nodes=[]), ir_version=ir_version, opset_imports=opsets)
    try:
        kept_session("dotnet", serde.to_proto(model).SerializeToString())
    except (FormatError, RunError, UnsupportedError):
        return True
    return False
