"""Runs a model on two engines, and if they differ, finds out why and saves a case that shows it."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from bridge import __version__, ir, serde, testdata
from bridge.compare import Tolerance
from bridge.engines.pool import DEFAULT_TIMEOUT, check_timeout, engines_kept
from bridge.errors import InvalidValueError
from bridge.files import StrPath
from bridge.testdata.inputs import possible_paths, read_inputs
from bridge.testdata.seeded import seeded_inputs
from bridge.testdata.writer import check_folder
from bridge.tracing import runners
from bridge.tracing.find_cause import find_cause
from bridge.tracing.results import BLANK, Answer, Comparison, Finding, Values
from bridge.tracing.runners import Pair
from bridge.tracing.submodels import Submodel

_VARIED = "seeded inputs with both signs, and 3 for each open dimension"


def compare(
    model: StrPath,
    inputs: Sequence[str] = (),
    *,
    engines: Sequence[str] | None = None,
    ort_dirs: Sequence[StrPath] = (),
    shapes: Sequence[str] = (),
    seed: int = 0,
    rtol: float = 1e-3,
    atol: float = 1e-7,
    save_case: StrPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Comparison:
    """Run the model on two engines. `inputs`, `shapes` and `seed` are as for `conformance.record`.

    The engines are by default dotnet and python, or with `ort_dirs` dotnet on two ONNX Runtimes.
    `timeout` is the seconds allowed for each run.
    """
    tolerance, path = Tolerance(rtol, atol), Path(model)
    check_timeout(timeout)
    if inputs and shapes:
        raise InvalidValueError("shapes are for random inputs: give either inputs or shapes")
    if save_case is not None:
        check_folder(save_case)
        given = (source.resolve() for source in (path, *possible_paths(inputs)))
        if any(source.is_relative_to(Path(save_case).resolve()) for source in given):
            raise InvalidValueError(f"{os.fspath(save_case)}: holds the model or its inputs: save elsewhere")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, engines_kept():
        pair = Pair(runners.choose(engines, ort_dirs, Path(scratch), timeout), tolerance)
        loaded = serde.load(path)
        if not loaded.graph.outputs:
            raise InvalidValueError(f"{path}: has no outputs, so nothing would be compared")
        data_sets = _data_sets(loaded, inputs, shapes, seed)
        (name, feeds, answers), notes, blank = _first_that_differs(pair, path, data_sets)
        differences = pair.differences(*answers)
        finding = None
        if all(isinstance(answer, str) for answer in answers):
            notes += (
                [] if inputs else ["the inputs were made up: give --shape or --inputs if they do not suit"]
            )
        elif any(isinstance(answer, str) for answer in answers) or any(differences.values()):
            finding, smallest = find_cause(pair, path, feeds, answers)
            if save_case is not None:
                expected = _to_expect(pair, answers, finding)
                notes.append(_save(pair, expected, smallest, Submodel(loaded, feeds, {}), answers, save_case))
        if finding is None and save_case is not None:
            notes.append("no case was saved, since there is no difference to show")
    first, second = pair.runners
    return Comparison(
        (first.label, second.label),
        name,
        answers,
        differences,
        finding,
        first.runs + second.runs,
        tolerance,
        tuple(notes),
        {"bridge": __version__} | {runner.label: runner.version for runner in pair.runners},
        blank,
    )


def _first_that_differs(
    pair: Pair, path: Path, data_sets: Iterable[tuple[str, Values]]
) -> tuple[tuple[str, Values, tuple[Answer, Answer]], list[str], bool]:
    """Return that data set (or the last) with its answers, notes on the others, and `Comparison.blank`."""
    notes, agreed, blank = list[str](), list[str](), True
    for name, feeds in data_sets:
        answers = pair.run(path, feeds)
        if name == _VARIED and all(isinstance(answer, str) for answer in answers):
            notes.append(f"neither engine runs the model on {name}")
            continue
        last = name, feeds, answers
        if pair.differ(*answers):
            return last, notes + agreed, False
        agreed.append(f"agrees on {name}")
        blank = blank and not _shows_something(answers[0])
    return last, notes + agreed + [BLANK] * blank, blank


def _data_sets(
    model: ir.Model, inputs: Sequence[str], shapes: Sequence[str], seed: int
) -> Iterator[tuple[str, Values]]:
    if inputs:
        given = read_inputs(model, inputs)
        yield from (
            (f"data set {n}" if len(given) > 1 else "the given inputs", f) for n, f in enumerate(given)
        )
    else:
        yield "seeded inputs", seeded_inputs(model, shapes, seed)
        with suppress(InvalidValueError):  # They would be over the limit of size.
            yield _VARIED, seeded_inputs(model, shapes, seed, varied=True)


def _shows_something(answer: Answer) -> bool:
    def is_blank(data: ir.Data) -> bool:
        if not isinstance(data, ir.Tensor):
            return False
        return not data.size or (data.dtype.is_floating_point() and bool(np.isnan(data.numpy()).all()))

    return isinstance(answer, str) or not all(map(is_blank, answer.values()))


def _to_expect(pair: Pair, answers: tuple[Answer, Answer], finding: Finding) -> int:
    """Choose whose outputs a saved case expects: the second engine's, unless that engine is at fault."""
    return int(
        not isinstance(answers[1], str)
        and (isinstance(answers[0], str) or pair.runners[1].label != finding.engine)
    )


def _save(
    pair: Pair,
    expected: int,
    part: Submodel | None,
    whole: Submodel,
    answers: tuple[Answer, Answer],
    folder: StrPath,
) -> str:
    """Save `part` as a case if it shows the difference with default options, or else the whole model."""
    chosen = whole
    if part and not isinstance(outputs := pair.runners[expected].run(part.model, part.feeds), str):
        for value in part.model.graph.outputs:
            value.type = _of_any_size(outputs[value.name or ""].type)
        tried = pair.run(part.model, part.feeds)
        if pair.differ(*tried) and [isinstance(a, str) for a in tried] == [
            isinstance(a, str) for a in answers
        ]:
            chosen, answers = part, tried
    data_set = testdata.bind(chosen.model, chosen.feeds, answers[expected])
    testdata.save_case(
        testdata.Case(Path(folder).name, chosen.model, None, [data_set], pair.tolerance), folder
    )
    size = "the whole model" if chosen is whole else f"{len(chosen.model.graph)} node(s)"
    return f"saved {size} to {os.fspath(folder)}, expecting the outputs of {pair.runners[expected].label}"


def _of_any_size(kind: ir.Type) -> ir.Type:
    """The engines may differ in the shape, which must not keep the case from loading."""
    if isinstance(kind, ir.TensorType) and kind.shape:
        return replace(kind, shape=ir.Shape([None] * len(kind.shape)))
    return kind
