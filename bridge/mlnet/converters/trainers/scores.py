"""The scores and probabilities of models with one score, alone or as the parts of a multiclass model.

Each function takes the paths of several models of one kind, and gives a column for each of them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge.building import folding, tree_sums
from bridge.building.operations.bins import flat_table
from bridge.building.operations.linear import linear
from bridge.building.values import DOUBLE, FLOAT, Value
from bridge.errors import UnsupportedError
from bridge.ir.tensors import Array
from bridge.mlnet.converters import calibrators
from bridge.mlnet.converters.step import Step, Transformer
from bridge.mlnet.converters.trainers.ensembles import trees_of, uncalibrated
from bridge.mlnet.converters.trainers.predictor import features_of


def kind_of(step: Transformer, models: Sequence[str]) -> str:
    kinds = {step.kind(uncalibrated(step, model)) for model in models}
    return str(kinds.pop()) if len(kinds) == 1 else ""


def scores(step: Step, models: Sequence[str]) -> Value:
    b, kind, models = step.b, kind_of(step, models), [uncalibrated(step, model) for model in models]
    match kind:
        case "Linear":
            return linear(b, features_of(step), *weights(step, models), FLOAT)
        case "Trees":
            trees = [
                replace(t, first_output=at) for at, own in enumerate(models) for t in trees_of(step, own)
            ]
            return tree_sums.rounded(b, trees, features_of(step), np.zeros(len(models)), FLOAT)
        case "Gam":
            return b.joined([_additive_model(step, model) for model in models])
        case "LdSvm":
            return b.joined([_local_deep_svm(step, model) for model in models])
    raise UnsupportedError(f"its binary model, {step.get(models[0])}, is of an unknown kind")


def weights(step: Transformer, models: Sequence[str]) -> tuple[Array, Array]:
    """The weights [width, models] and the biases of linear models."""
    found, biases = (np.array([step.get(f"{own}.{name}") for own in models]) for name in ("Weights", "Bias"))
    return found.T, biases


def probabilities(step: Step, models: Sequence[str], score: Value) -> Value:
    paths = [f"{model}.Calibrator" for model in models]
    return calibrators.probabilities(step, paths, score, reach(step, models))


def reach(step: Transformer, models: Sequence[str]) -> float:
    """How far from 0 the models' log-odds, or else their scores, can be. Only trees have a bound."""
    if kind_of(step, models) != "Trees":
        return np.inf
    bounds = []
    for model in models:
        leaves = step.get(f"{uncalibrated(step, model)}.TrainedEnsemble.Trees.*.LeafValues")
        bounds.append(sum(max(map(abs, own)) for own in leaves))
        if step.kind(model) == "Calibrated":
            if step.kind(f"{model}.Calibrator") != "Platt":
                return np.inf
            slope, offset = (abs(step.get(f"{model}.Calibrator.{name}")) for name in ("Slope", "Offset"))
            bounds[-1] = slope * bounds[-1] + offset
    return float(max(bounds))


def bin_edges(step: Transformer, model: str) -> dict[int, list[float]]:
    """Those of each slot that a generalized additive model reads."""
    slots, bounds = (step.get(f"{model}.{name}") for name in ("_shapeToInputMap", "_binUpperBounds"))
    return {slot: own[:-1] for slot, own in zip(slots, bounds, strict=True)}


def _additive_model(step: Step, model: str) -> Value:
    b, edges = step.b, bin_edges(step, model)
    bins = folding.bins(b, features_of(step).select(b, [*edges]), [*map(np.array, edges.values())], DOUBLE)
    table, starts = flat_table(step.get(f"{model}._binEffects"), 0)
    total = b("ReduceSum", b("Gather", table, b("Add", bins, starts)), axes=[1])
    return b.cast(b("Add", total, step.get(f"{model}.Bias")), FLOAT)


def _local_deep_svm(step: Step, model: str) -> Value:
    b = step.b

    def product(matrix: str, biases: str) -> Value:
        rows, offsets = step.get(f"{model}.{matrix}"), step.get(f"{model}.{biases}")
        return linear(b, features_of(step), np.transpose(rows), offsets, FLOAT)

    def at(nodes: Value, place: Value | None) -> Value:
        return b.cut(nodes, 0, 1, 1) if place is None else b("GatherElements", nodes, place, axis=1)

    gates = b("Tanh", b("Mul", product("_thetaPrime", "_biasThetaPrime"), step.get(f"{model}._sigma")))
    terms, place = b("Mul", gates, product("_w", "_biasW")), None
    score = at(terms, None)
    if depth := step.get(f"{model}._numLeaf").bit_length() - 1:
        sides = product("_theta", "_biasTheta")
        for _ in range(depth):
            side = b("Where", b("Greater", at(sides, place), 0), 1, 2)
            place = side if place is None else b("Add", b("Mul", place, 2), side)
            score = b("Add", score, at(terms, place))
    return score
