"""A function of a DataFrame as a Source. It gets the probe rows and the checks that a pipeline gets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import onnx

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.frameworks import answers, calling
from bridge.frameworks.distance_ties import tied_rows
from bridge.frameworks.estimators import EstimatorSource, refusals
from bridge.frameworks.forests import Feed, forests_of
from bridge.frameworks.functions import TRACED, outputs
from bridge.frameworks.functions.calls import argument_of, can_be_found, stacked
from bridge.frameworks.functions.model import Function
from bridge.frameworks.inputs import Inputs
from bridge.tables.columns import Column
from bridge.tables.reading import Table
from bridge.validation import Export, Signature, Source, Stage
from bridge.validation.trees import Forest


@dataclass(frozen=True)
class FunctionSource(EstimatorSource):
    estimator: Function

    @classmethod
    def of_function(cls, function: Callable[..., Any]) -> "FunctionSource":
        model = Function(function)
        return cls(model, Inputs.of(model), own=model)

    @cached_property
    def signature(self) -> Signature:
        model, rule = self.estimator, self.estimator.label_rule
        names = frozenset(column.name for column in model.outputs)
        return replace(
            self.signature_with(model.outputs),
            framework="Python",
            onnx_names={name: (f"{name}.output", name) for name in names},
            label_rule=rule,
            targets=names - {rule.score} if rule else names,
        )

    def _call(self, rows: Any) -> Any:
        with refusals(), calling.ONE_AT_A_TIME, answers.quietly():
            return self.estimator.function(answers.copied(rows))

    def _ask(self, names: Any, rows: Any) -> dict[str, Any]:
        answer, count = self._call(rows), rows.shape[0] if hasattr(rows, "shape") else len(rows)
        found = outputs.matrices(answer, count)
        if not (columns := {column.name: column for column in self.estimator.outputs}):
            return found
        if lacking := [name for name in names if name not in found]:
            raise InvalidValueError(f"the function gives {lacking[0]!r} only for some rows")
        return {name: outputs.in_type(found[name], columns[name]) for name in names}

    def for_table(self, table: Table) -> "EstimatorSource":
        if not self.inputs.columns:
            raise InvalidValueError("only the data can show which columns the function takes: give --data")
        return super().for_table(table)

    def _in_fitted_precision(self, table: Table) -> "EstimatorSource":
        """A function gets a text file as pandas reads it, whatever its estimators were fitted on."""
        return self

    def _surveyed(self) -> "EstimatorSource":
        found = (
            answers.column_for(name, answer) for name, answer in self.answers_for(self.sample, ()).items()
        )
        model = Function(self.estimator.function, tuple(found))
        source = super(FunctionSource, replace(self, estimator=model, own=model))._surveyed()
        model.outputs = tuple(_widened(column, model.types.get(column.name)) for column in model.outputs)
        return source

    def _fed_estimators(self) -> Iterator[tuple[Any, Feed]]:
        """Each estimator that the function calls, once for each of its arguments, with its way to that."""
        calls = self.inputs.survey.calls

        def whole(number: int, batch: Any) -> Any:
            return argument_of(number, calls, partial(self._call, self.as_held(batch)))

        def row_by_row(number: int, batch: Any) -> Any:
            return stacked([whole(number, batch[at : at + 1]) for at in range(len(batch))])

        for number, call in enumerate(calls):
            if not call.is_repeated and can_be_found(number, calls):
                yield call.estimator, partial(row_by_row if call.is_per_row else whole, number)

    def forests(self, outputs: Sequence[Column]) -> Iterator[Forest]:
        source_of = partial(EstimatorSource.of, name="the step")
        for number, (estimator, feed) in enumerate(self._fed_estimators(), 1):
            for forest in forests_of(estimator, feed, source_of):
                stage = Stage(0, f"function/call {number}/{forest.stage.name}")
                yield replace(forest, stage=stage, alone=forest.alone or partial(_alone, estimator, feed))

    def tied_rows(self, batch: Any) -> Any:
        with refusals():
            return np.any([tied_rows(*fed, batch) for fed in self._fed_estimators()], axis=0)

    def stock_export(self, outputs: Sequence[Column]) -> Export:
        raise InvalidValueError(
            "the model is a function, and no stock converter takes one: make a file with `export`, "
            "or give the file to check with --onnx"
        )

    def repaired_export(self, outputs: Sequence[Column]) -> Export:
        """Protobuf merges joined messages, so the mark is simply appended."""
        export, mark = super().repaired_export(outputs), onnx.ModelProto()
        mark.metadata_props.add(key=TRACED, value="true")
        content = export.content and export.content + mark.SerializeToString()
        return replace(export, content=content)


def _alone(estimator: Any, feed: Feed, batch: Any) -> tuple[Source, Any]:
    return EstimatorSource.of(estimator, "the step"), feed(batch)


def _widened(column: Column, traced: ir.DataType | None) -> Column:
    """The sample row may give a whole number, or NaN, where other rows give a fraction, or text."""
    if traced is None:
        return replace(column, dtype=ir.DataType.DOUBLE) if column.dtype.is_integer() else column
    return replace(column, dtype=answers.item_type(np.empty(0, traced.numpy())))
