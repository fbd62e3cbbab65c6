"""Finds the inputs and the expected outputs for the tests of an ONNX file that has no Source."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from bridge import ir
from bridge.compare import Tolerance, difference
from bridge.engines import pool
from bridge.engines.sessions import run_model
from bridge.errors import BridgeError, InvalidValueError, RunError, SetupError
from bridge.ir.tensors import Array
from bridge.testdata.given import Run
from bridge.testdata.seeded import seeded_inputs
from bridge.worker import Lost

_WIDE_SCALE = 100
_WHOSE = {
    "given": "your own outputs",
    "python": "what Python's ONNX Runtime computes from this file, and not the trained model's own answers",
    "reference": "what ONNX's reference evaluator computes, where it agrees with .NET "
    "and Python's ONNX Runtime does not",
}


def made_up_feeds(model: ir.Model, shapes: Sequence[str], seed: int) -> tuple[list[Run], list[Run]]:
    """Inputs that most models take, and spare ones that some do not: batches, large numbers and zeros."""
    plain = seeded_inputs(model, shapes, seed)
    spare = [_changed(plain, lambda items: np.full_like(items, "" if items.dtype == object else 0))]
    with suppress(InvalidValueError):  # Larger free dimensions may pass the limit of size.
        spare.append(varied := seeded_inputs(model, shapes, seed + 1, varied=True))
        # A table's columns come in any unit, whereas a picture's values do not.
        if all(isinstance(data, ir.Tensor) and len(data.shape) <= 2 for data in varied.values()):
            spare.append(_changed(varied, lambda x: x * _WIDE_SCALE if x.dtype.kind == "f" else x))
    return [plain], spare if plain else []


def first_row(feed: Run) -> list[Run]:
    """A table's first row on its own, so that the tests call Predict for one row too."""
    has_more = any(isinstance(data, ir.Tensor) and len(data.numpy()) > 1 for data in feed.values())
    return [_changed(feed, lambda items: items[:1])] if has_more else []


def _changed(feed: Run, change: Callable[[Array], Array]) -> Run:
    return {
        name: ir.tensor(np.asarray(change(data.numpy())), data.dtype) if isinstance(data, ir.Tensor) else data
        for name, data in feed.items()
    }


def _is_all_nan(data: ir.Data | None) -> bool:
    if not isinstance(data, ir.Tensor) or not data.dtype.is_floating_point():
        return False
    return data.size > 0 and bool(np.isnan(data.numpy()).all())


@dataclass
class Answers:
    """Collects `runs`, the pairs of inputs and expected outputs, and tries each on .NET's ONNX Runtime.

    The expected outputs never come from .NET, since the tests could then show no fault of it.
    `failure` says why the tests will fail, or is "". Without `on_dotnet`, .NET is left out.
    """

    path: Path
    tolerance: Tolerance
    timeout: float
    made_up: bool
    on_dotnet: bool
    runs: list[tuple[Run, Run]] = field(default_factory=list)
    failure: str = ""
    _authors: set[str] = field(default_factory=set)
    _disputed: int = 0
    _has_dotnet: bool = True

    def add(self, feed: Run, known: Run | None) -> None:
        """Add a run, with the user's `known` outputs if there are any. Raise if the model cannot run it."""
        try:
            author, expected, fault = self._answer(feed, known)
        except RunError as error:
            advice = "\nThe inputs were made up: give real ones with --inputs, or their sizes with --shape."
            raise RunError(
                f"{self.path}: {str(error).strip()}{advice * (self.made_up and self._loads())}"
            ) from None
        self.runs.append((feed, expected))
        self._authors.add(author)
        self.failure = self.failure or fault

    def add_if_agreed(self, feed: Run) -> None:
        """Add a run, unless the model does not take these inputs or the runtimes disagree on them."""
        with suppress(BridgeError):
            author, expected, fault = self._answer(feed, None, spare=True)
            if fault:
                self._disputed += 1
            else:
                self.runs.append((feed, expected))
                self._authors.add(author)

    def notes(self) -> list[str]:
        notes = [f"the tests expect {whose}" for author, whose in _WHOSE.items() if author in self._authors]
        if self.made_up:
            notes.append("the tests' inputs are made up: --inputs gives them real ones")
        if self._disputed and not self.failure:
            notes.append(
                f"warning: Python and .NET disagree on {self._disputed} more set(s) of inputs, "
                "which the tests leave out"
            )
        for name in self.runs[0][1] if self.runs else ():
            if all(_is_all_nan(expected.get(name)) for _, expected in self.runs):
                notes.append(
                    f"warning: in the tests, output {name!r} is all NaN, which a wrong model gives too"
                )
        if not self._has_dotnet:
            notes.append("the expected outputs were not tried on .NET, which does not start here")
        return notes

    def _answer(self, feed: Run, known: Run | None, spare: bool = False) -> tuple[str, Run, str]:
        """Whose outputs to expect, those outputs, and how .NET differs from them."""
        first = self._run("python", feed) if known is None else known
        if spare and isinstance(first, BridgeError) and "python" in self._authors:
            raise first
        actual = self._on_dotnet(feed)
        fault = "" if isinstance(first, BridgeError) else self._fault(actual, first)
        if known is None and (fault or isinstance(first, BridgeError)) and isinstance(actual, dict):
            second = self._run("reference", feed)
            if not isinstance(second, BridgeError) and not self._fault(actual, second):
                return "reference", second, ""
        if isinstance(first, BridgeError):
            raise first
        return "python" if known is None else "given", first, fault

    def _fault(self, actual: Run | BridgeError | None, expected: Run) -> str:
        if isinstance(actual, BridgeError):
            return f".NET's ONNX Runtime does not run the model: {actual}"
        for name, data in expected.items():
            if actual is not None and (found := difference(actual[name], data, self.tolerance)):
                return f"on .NET's ONNX Runtime, output {name!r}: {found}"
        return ""

    def _on_dotnet(self, feed: Run) -> Run | BridgeError | None:
        """None means that .NET is not installed, which generating does not need."""
        actual = self._run("dotnet", feed) if self._has_dotnet and self.on_dotnet else None
        self._has_dotnet &= not isinstance(actual, SetupError)
        return actual if self._has_dotnet else None

    def _loads(self) -> bool:
        return not isinstance(self._run("python"), BridgeError)

    def _run(self, engine: str, *feed: Run) -> Run | BridgeError:
        """With no feed, the model is only loaded."""
        try:
            answer, _ = pool.call(engine, None, partial(run_model, engine, self.path, [*feed]), self.timeout)
        except BridgeError as error:
            return error
        return (
            RunError(f"on the {engine} engine {answer.detail}") if isinstance(answer, Lost) else dict(*answer)
        )
