"""A fitted estimator or pipeline, with scikit-learn's interface, as a Source for validation."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import metadata
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from bridge.building import opsets
from bridge.errors import InvalidValueError
from bridge.frameworks import answers, precision, stock, structure, subclasses
from bridge.frameworks.boosters.catboost_model import is_catboost
from bridge.frameworks.boosters.files import LIBRARIES, library_of
from bridge.frameworks.containers import Container
from bridge.frameworks.converters.assembly import repaired_export, stock_defects, surveyed
from bridge.frameworks.distance_ties import tied_rows
from bridge.frameworks.forests import forests_of, last_bit_cause
from bridge.frameworks.inputs import Form, Inputs
from bridge.frameworks.learned import routes
from bridge.frameworks.lost_values import check_nothing_is_lost, differing_rows
from bridge.frameworks.open_inputs import from_data, is_no_matrix
from bridge.frameworks.probe_texts import with_texts
from bridge.frameworks.records import on_frames
from bridge.frameworks.survey import with_constants
from bridge.frameworks.timestamps import with_advice, with_needed_times
from bridge.frameworks.users_files import converter_option
from bridge.tables.arrays import assemble, item_type
from bridge.tables.columns import Column, Schema
from bridge.tables.reading import ROW, Table
from bridge.text import first_line
from bridge.validation import Export, Signature, Source, Stage, StageFault
from bridge.validation.probes import probe_rows
from bridge.validation.results import Findings, Verdict
from bridge.validation.source import RefusedRowsError
from bridge.validation.trees import Forest

_SAMPLE_ROWS = 100
_MOST_ITEMS = 1 << 21


@dataclass(frozen=True)
class EstimatorSource(Source):
    """`sample` is a batch of one row that the model accepts. It shows the types and widths of all steps."""

    estimator: Any
    inputs: Inputs
    sample: Any = None
    opset: int | None = None
    files: tuple[str, ...] = ()
    remark: str = ""
    """Says so if another version of the framework saved the model."""
    own: Any = None
    """The user's own object, which gives the answers. In `estimator`, a harmless subclass is its base."""
    refusal: Export | None = None
    """Why no export is made, if a method of the model was replaced."""
    held: Container = field(default_factory=Container)
    """The user's kind of table, if the model takes that."""
    is_cut: bool = False
    """Whether it is only the first stages of the user's model."""

    @classmethod
    def of(cls, estimator: Any, name: str) -> "EstimatorSource":
        if (framed := on_frames(inner := structure.unwrapped(estimator))) is not inner:
            estimator = framed
        own, estimator = estimator, structure.unwrapped(subclasses.as_bases(estimator))
        last = structure.last_step(estimator)
        # scikit-learn cannot tell of the user's own code, nor before 1.6 of a step that has nothing to learn.
        if not structure.is_own(last) and type(last).__name__ not in ("HashingVectorizer", "FeatureHasher"):
            try:
                check_is_fitted(last if _has_own_code(estimator) and hasattr(last, "fit") else estimator)
            except NotFittedError:
                raise InvalidValueError(f"{name} is not fitted: call fit before you save it") from None
        if not answers.methods(estimator):
            kind = type(structure.last_step(estimator)).__name__
            raise InvalidValueError(f"{name} cannot score new rows: {kind} has neither predict nor transform")
        if not (replaced := subclasses.override_in(own, is_traced=True)):
            return cls(estimator, Inputs.of(estimator), own=own)
        kind, method = replaced
        failure = (
            f"{kind} cannot be exported. It has a `{method}` of its own, which cannot be traced there. Do "
            "that work in a function that calls the model, and export the function."
        )
        return cls(
            estimator, Inputs.of(estimator), own=own, refusal=Export(b"", failure, stage=Stage(0, kind))
        )

    @property
    def _methods(self) -> dict[str, str]:
        return answers.methods(self.own if self.refusal else self.estimator)

    @property
    def _gives_numbers_too(self) -> bool:
        """No tensor holds both text and numbers, so such a stage cannot be checked by itself."""
        if answers.FEATURES not in self._methods:
            return False
        with answers.quietly():
            cells = np.asarray(self.own.transform(self.as_held(self.sample)), object)
        return any(isinstance(cell, int | float | np.number) and cell == cell for cell in cells.flat)

    @cached_property
    def signature(self) -> Signature:
        outputs: tuple[Column, ...] = ()
        if self.sample is not None:
            found = self.answers_for(self.sample, self._methods)
            outputs = tuple(answers.column_for(name, answer) for name, answer in found.items())
        if self.is_cut and any(column.dtype.is_string() for column in outputs) and self._gives_numbers_too:
            outputs = ()
        return self.signature_with(outputs)

    def signature_with(self, outputs: tuple[Column, ...]) -> Signature:
        steps = [*structure.single_steps(self.estimator)]
        called = (step for c in self.inputs.survey.calls for step in structure.single_steps(c.estimator))
        packages = {library for _, step in (*steps, *called) if (library := library_of(step))}
        packages |= {"catboost" for _, step in steps if is_catboost(step)}
        stages = tuple(Stage(index, path) for index, (path, _) in enumerate(steps))
        if self.refusal and self.refusal.stage:
            stages = (self.refusal.stage,)
        schema = with_constants(with_texts(self.inputs.schema, self.inputs), self.inputs.survey.compared)
        return Signature(
            LIBRARIES.get(min(packages), "CatBoost") if packages and len(steps) == 1 else "scikit-learn",
            replace(schema, routes=routes(self.inputs.columns, self.inputs.readers)),
            outputs,
            frozenset(column.name for column in outputs),
            stages,
            onnx_names=answers.ONNX_NAMES,
            label_rule=answers.label_rule(self.estimator, outputs),
            versions=_versions(sorted(packages)),
            exact_columns=False,
            vector_rows=False,
            targets=frozenset([answers.PREDICTION]),
        )

    def score(self, batch: Any, outputs: Sequence[Column]) -> Any:
        found = self.answers_for(batch, [column.name for column in outputs])
        items = {c: pa.array(found[c.name].astype(c.dtype.numpy()).ravel(), item_type(c)) for c in outputs}
        return pa.record_batch({column.name: assemble(column, items[column]) for column in outputs})

    def answers_for(self, batch: Any, names: Any) -> dict[str, Any]:
        with refusals():
            self.inputs.refuse_unseen(batch)
            self.inputs.refuse_mixed_gaps(batch)
            return self._ask(names, self.held.held(self.inputs.native(batch)))

    def _ask(self, names: Any, rows: Any) -> dict[str, Any]:
        methods = self._methods
        with refusals(), answers.quietly():  # Each method gets a copy, since a step may change its input.
            results = {name: getattr(self.own, methods[name])(answers.copied(rows)) for name in names}
        return {name: answers.matrix(result) for name, result in results.items()}

    def stock_export(self, outputs: Sequence[Column]) -> Export:
        if not self.refusal and (own := subclasses.override_in(self.own)):
            failure = (
                f"{own[0]} has a `{own[1]}` of its own, which skl2onnx would ignore. `export` traces it."
            )
            return Export(b"", failure)
        return self.refusal or stock.stock_export(self.estimator, self.inputs)

    def repaired_export(self, outputs: Sequence[Column]) -> Export:
        if self.refusal or not outputs:
            return self.refusal or Export(b"")
        sample = self.inputs.native(self.sample)
        return repaired_export(
            self.estimator, self.inputs.exported, sample, outputs, self.opset, missing=self.inputs.missing
        )

    def forests(self, outputs: Sequence[Column]) -> Iterator[Forest]:
        return forests_of(self.estimator, self.as_held, lambda step: EstimatorSource.of(step, "the step"))

    def tied_rows(self, batch: Any) -> Any:
        with refusals():
            return tied_rows(self.estimator, self.as_held, batch)

    def as_held(self, batch: Any) -> Any:
        return self.held.held(self.inputs.native(batch))

    def isolated_export(self, stage: Stage, outputs: Sequence[Column]) -> Export | None:
        # A model that was cut inside a branch lacks the other branches, so the stage's number may differ.
        steps = dict(structure.single_steps(self.estimator))
        if self.refusal or not outputs or stage.name not in steps:
            return None
        if structure.only_copies(
            steps[stage.name]
        ):  # It would be blamed for the rounding of the inputs themselves.
            return None
        sample = self.inputs.native(self.sample)
        return repaired_export(
            self.estimator,
            self.inputs.columns,
            sample,
            outputs,
            None,
            [*steps].index(stage.name),
            self.inputs.missing,
        )

    def for_fields(
        self, names: Callable[[], list[str]], open_table: Callable[[Schema], Table]
    ) -> "EstimatorSource":
        given = self.inputs
        if given.is_matrix and _has_own_code(self.estimator) and is_no_matrix(given, names(), open_table):
            given = Inputs(self.estimator, (), form=Form.FRAME)
        if given.columns:
            return self
        inputs = from_data(given, names(), open_table, partial(self._ask, self._methods))
        return replace(self, inputs=inputs.with_types(inputs.types))

    def for_table(self, table: Table) -> "EstimatorSource":
        if not self.inputs.columns:
            kind = type([*structure.first_steps(self.estimator)][-1]).__name__
            raise InvalidValueError(f"only the data can show which columns {kind} takes: give --data")
        source = replace(self, inputs=self.inputs.for_table(table))
        if table.original is None:
            inputs = with_needed_times(source.inputs, table, partial(self._takes_a_row, table))
            source = replace(source, inputs=inputs)._in_fitted_precision(table)
        if self.remark:
            table.notes.append(f"warning: the model may not predict as it did, since {self.remark}")
        rows = table.head(source.inputs.schema.columns, _SAMPLE_ROWS)
        made_up, reasons = probe_rows(source.inputs.schema), []
        for batch in (made_up,) if rows is None else (rows, made_up):
            for row in range(batch.num_rows):
                try:
                    source.answers_for(batch[row : row + 1], self._methods)
                except RefusedRowsError as error:
                    reasons.append(str(error))
                else:
                    return replace(source, sample=batch.take([row]))._surveyed()._bound_to(table)
            if batch is rows and _has_own_code(self.estimator):
                with suppress(RefusedRowsError):  # The trace then names the code that needs the other rows.
                    source.answers_for(rows, self._methods)
                    return replace(source, sample=rows)._surveyed()._bound_to(table)
        reason = with_advice(reasons[0], source.inputs, table)
        doubt = f" ({self.remark}: install that version, or train again)" if self.remark else ""
        raise InvalidValueError(f"the model refuses the first rows of {table.name}: {reason}{doubt}")

    def _takes_a_row(self, table: Table, inputs: Inputs) -> bool:
        """With timestamps, a made-up row will do, so that a fault in another column is reported as such."""
        batches = [table.head(inputs.schema.columns, _SAMPLE_ROWS)]
        batches += [probe_rows(inputs.schema)[:1]] if any(column.clock for column in inputs.columns) else []
        for rows in filter(None, batches):
            for row in range(rows.num_rows):
                with suppress(RefusedRowsError):
                    replace(self, inputs=inputs).answers_for(rows[row : row + 1], self._methods)
                    return True
        return False

    def _surveyed(self) -> "EstimatorSource":
        """Follow the inputs through the user's own code, which only a trace can do."""
        if self.refusal or not _has_own_code(self.estimator):
            return self
        inputs = self.inputs
        survey = surveyed(self.estimator, inputs.columns, inputs.native(self.sample), inputs.missing)
        return replace(self, inputs=replace(inputs, survey=survey))

    def _in_fitted_precision(self, table: Table) -> "EstimatorSource":
        """Read as float32 the columns of a text file that the model shows to have been float32."""

        def differs(other: Inputs) -> bool:
            one, two = (replace(self, inputs=inputs) for inputs in (self.inputs, other))
            first, second = (table.head(s.inputs.schema.columns, _SAMPLE_ROWS) for s in (one, two))
            try:
                found = [
                    [*s.answers_for(b, self._methods).values()] for s, b in ((one, first), (two, second))
                ]
            except RefusedRowsError:
                return False
            return bool(differing_rows(*found).any())

        inputs = precision.as_fitted(self.inputs, table, differs)
        if names := [
            new.name for old, new in zip(self.inputs.columns, inputs.columns, strict=True) if old != new
        ]:
            table.notes.append(
                f"read as float32, as the model was fitted (--type changes that): {', '.join(names):.300}"
            )
        return replace(self, inputs=inputs)

    def _bound_to(self, table: Table) -> "EstimatorSource":
        """Score in the user's kind of table, and check the rebuilt rows against theirs as they are read."""
        plain = replace(self, inputs=self.inputs.with_spelled(table))
        if table.original is None:
            return plain
        source = replace(plain, held=self.inputs.container)
        try:
            source.answers_for(self.sample, self._methods)
        except RefusedRowsError:
            source = plain
        table.checks.append(partial(source._check_against_original, table))
        return source

    def _check_against_original(self, table: Table, batch: Any) -> None:
        numbers, inputs = batch.column(ROW).to_numpy(), self.inputs
        check_nothing_is_lost(
            inputs.original(table, slice(numbers[0] - 1, numbers[-1])),
            inputs.native(batch),
            lambda rows: [*self._ask(self._methods, rows).values()],
            lambda rows: [*self.answers_for(batch.take(rows), self._methods).values()],
            numbers,
            unread={column.name for column in inputs.columns} - inputs.schema.required,
            most_rows=max(1, _MOST_ITEMS // sum(column.size for column in self.signature.outputs)),
        )

    def with_options(self, *, opset: int | None, from_stage: str | int | None) -> "EstimatorSource":
        super().with_options(opset=None, from_stage=from_stage)
        return replace(self, opset=opsets.checked(opset))

    def first(self, count: int) -> "EstimatorSource":
        if count >= len(self.signature.stages):
            return self
        cut = structure.cut_after(self.estimator, count)
        return replace(self, estimator=cut, own=cut, is_cut=True)

    def explain_file(self, findings: Findings, outputs: Sequence[Column]) -> str:
        return converter_option(findings, outputs)

    def explain(self, fault: StageFault) -> str:
        if fault.repaired and fault.verdict is Verdict.DIFFERS and (cause := last_bit_cause(self.estimator)):
            return cause
        sample = self.inputs.native(self.sample)
        return stock_defects(self.estimator, self.inputs.columns, sample, fault.repaired)


def _versions(boosters: Sequence[str]) -> dict[str, str]:
    """skl2onnx is not imported for its version, since an export may do without it."""
    versions = {"sklearn": sys.modules["sklearn"].__version__}
    with suppress(metadata.PackageNotFoundError):
        versions["skl2onnx"] = metadata.version("skl2onnx")
    return versions | {name: sys.modules[name].__version__ for name in boosters}


def _has_own_code(estimator: Any) -> bool:
    return any(
        structure.is_own(step) or any(map(_has_own_code, structure.wrapped_models(step)))
        for _, step in structure.single_steps(estimator)
    )


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except RefusedRowsError:
        raise
    except Exception as error:  # A pipeline may hold the user's own code.
        raise RefusedRowsError(first_line(error)) from error
