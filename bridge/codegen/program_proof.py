"""Compiles an ONNX file for the managed runtime, and holds the program to ONNX Runtime in .NET."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bridge import ir, managed, serde, testdata
from bridge.codegen.accepted_feeds import made_acceptable
from bridge.codegen.api import Api
from bridge.codegen.further_rows import Rows, further_rows
from bridge.codegen.members import FREE
from bridge.compare import Tolerance, difference
from bridge.engines import pool
from bridge.engines.sessions import MANAGED, kept_session
from bridge.errors import InvalidValueError, RunError, UnsupportedError
from bridge.files import accessing
from bridge.managed.lowering import ADVICE
from bridge.validation import Export
from bridge.validation.metadata import for_program
from bridge.worker import Lost

Answer = list[Any] | str
"""One row's value of each output, or why it has none."""


def proven_program(path: Path, case: testdata.Case, api: Api, seed: int, timeout: float) -> tuple[bytes, int]:
    """The program's file, and on how many rows it gave the answers of the ONNX file.

    Raises UnsupportedError if there is no program, and RunError if it differs on any row.
    """
    compiler, content = managed.Compiler(), serde.to_proto(case.model).SerializeToString()
    program = compiler.compiled(Export(content), [member.onnx_name for member in api.inputs])
    if isinstance(program, Export):
        raise UnsupportedError(program.failure)
    with accessing(path):
        file = compiler.sealed(program, for_program(path.read_bytes()))
    names = [member.onnx_name for member in api.outputs]
    is_ragged = any(member.width == FREE for member in (*api.inputs, *api.outputs))
    given, agreed = [_arrays(data_set.inputs) for data_set in case.data_sets], 0
    further = [
        _arrays(made_acceptable({name: ir.tensor(x) for name, x in rows.items()}, api.inputs))
        for rows in further_rows(case.model, given, seed)
    ]
    for rows in (*given, *further):
        expected = _called(partial(_answers, "dotnet", content, names, rows, api.row_by_row), timeout)
        actual = _called(partial(_answers, MANAGED, file, names, rows, is_ragged and api.row_by_row), timeout)
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            if fault := _fault(names, *pair, case.tolerance or Tolerance()):
                row = ", ".join(f"{name}={_shown(column[index])}" for name, column in rows.items())
                raise RunError(
                    f"nothing was written: the managed runtime differs from ONNX Runtime on the row {row}: "
                    f"{fault}. If that is only rounding, raise --rtol or --atol. {ADVICE}"
                )
        agreed += sum(not isinstance(answer, str) for answer in expected)
    return file, agreed


def _arrays(feed: Any) -> Rows:
    return {
        name: np.array([text.decode() for text in data.string_data()], object).reshape(data.numpy().shape)
        if data.dtype.is_string()
        else data.numpy()
        for name, data in feed.items()
    }


def _shown(values: Any) -> str:
    return np.array2string(np.asarray(values), separator=", ", threshold=20, max_line_width=1000)


def _called(function: Callable[[], list[Answer]], timeout: float) -> list[Answer]:
    answers, _ = pool.call("dotnet", None, function, timeout)
    if isinstance(answers, Lost):
        raise RunError(f"the dotnet engine {answers.detail}")
    return answers


def _answers(engine: str, file: bytes, names: list[str], rows: Rows, alone: bool) -> list[Answer]:
    """Runs in the engine's worker. The rows run together, unless they must not or one of them is refused."""
    session, count = kept_session(engine, file), len(next(iter(rows.values())))
    keys = {port.name: getattr(port, "keys", ()) for port in session.get_outputs()}

    def run(start: int, end: int) -> list[Answer]:
        try:
            outputs = session.run(names, {name: column[start:end] for name, column in rows.items()})
        except Exception as error:  # The exceptions of ONNX Runtime's binding share no other base.
            if end - start == 1:
                return [str(error).strip()]
            return [answer for row in range(start, end) for answer in run(row, row + 1)]
        if any(np.shape(output)[:1] != (end - start,) for output in outputs):
            raise InvalidValueError(f"the model does not give one answer for each row. {ADVICE}")
        return [
            [dict(zip(keys[n], x, strict=True)) if keys[n] else x for n, x in zip(names, row, strict=True)]
            for row in zip(*outputs, strict=True)
        ]

    return [answer for row in range(count) for answer in run(row, row + 1)] if alone else run(0, count)


def _fault(names: Sequence[str], actual: Answer, expected: Answer, tolerance: Tolerance) -> str:
    if isinstance(expected, str):
        return "" if isinstance(actual, str) else f"it answers, where ONNX Runtime says: {expected}"
    if isinstance(actual, str):
        return actual
    for name, *pair in zip(names, actual, expected, strict=True):
        if found := difference(_data(pair[0]), _data(pair[1]), tolerance):
            return f"output {name!r}: {found}"
    return ""


def _data(value: Any) -> ir.Data:
    if isinstance(value, dict):
        return ir.Map(np.array([*map(str, value)], object), np.array([*value.values()], np.float32))
    return ir.tensor(np.array(value, object if isinstance(value, str) else None).ravel())
