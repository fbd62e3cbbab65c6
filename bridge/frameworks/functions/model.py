"""The function as a single step, and its converter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.values import DOUBLE, STRING
from bridge.errors import UnsupportedError
from bridge.frameworks.converters.step import Made, Step, converter
from bridge.frameworks.functions.outputs import named
from bridge.frameworks.tracing.running import as_traced, run
from bridge.frameworks.tracing.trace import Term, Trace, held_type
from bridge.tables.columns import Column
from bridge.validation import LabelRule


@dataclass(eq=False)
class Function:
    """It has no `outputs` until the data is seen. A trace that comes to its end sets the other two.

    Attributes:
        types: The type of each output for any rows. That for the sample row may be narrower.
        label_rule: There is one if it returns both the labels and the probabilities of a classifier.
    """

    function: Callable[..., Any]
    outputs: tuple[Column, ...] = ()
    types: Mapping[str, ir.DataType] = field(default_factory=dict)
    label_rule: LabelRule | None = None

    @property
    def methods_by_output(self) -> dict[str, str]:
        """One call gives all outputs."""
        return {column.name: "function" for column in self.outputs}


@converter("Function")
def whole_function(step: Step) -> Made:
    model, trace = step.estimator, Trace(step)

    def finish(answer: Any) -> dict[str, list[Term]]:
        return {name: as_traced(trace, part).terms() for name, part in named(answer).items()}

    terms = run(trace, model.function, finish, {})
    if lacking := [name for name in step.wanted if name not in terms]:
        raise UnsupportedError(f"It gives {lacking[0]!r} only for some rows. Return the same fields for all")
    model.types = {name: _type_of(name, own) for name, own in terms.items()}
    model.label_rule = _label_rule(trace, terms)
    return {name: trace.features(terms[name]) for name in step.wanted}


def _type_of(name: str, terms: list[Term]) -> ir.DataType:
    types = {*map(held_type, terms)}
    if any(term.is_time for term in terms):
        raise UnsupportedError(f"It gives dates or durations as {name!r}. Return numbers, such as days")
    if STRING in types and len(types) > 1:
        raise UnsupportedError(f"It gives both text and numbers as {name!r}. Return them in a dict")
    return types.pop() if len(types) == 1 else DOUBLE


def _label_rule(trace: Trace, outputs: Mapping[str, list[Term]]) -> LabelRule | None:
    answered = {key: (estimator, answer.terms()) for key, (estimator, answer) in trace.answers.items()}
    for (owner, method, given), (estimator, shares) in answered.items():
        classes = getattr(estimator, "classes_", None)
        if method != "predict_proba" or not isinstance(classes, np.ndarray) or len(classes) != len(shares):
            continue
        _, label = answered.get((owner, "predict", given), (None, None))
        labels = frozenset(name for name, terms in outputs.items() if terms == label)
        for name, terms in outputs.items() if labels else ():
            if terms == shares or (len(shares) == 2 and terms == shares[1:]):
                return LabelRule(name, labels, None if terms == shares else 0.5, tuple(classes.tolist()))
    return None
