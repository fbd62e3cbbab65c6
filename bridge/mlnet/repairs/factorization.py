"""The field-aware factorization machine, written from its weights."""

from functools import partial, reduce
from itertools import combinations

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, Builder
from bridge.mlnet.repairs.binary import falling_sigmoid
from bridge.mlnet.repairs.step import Step, repair

_AVX_LANES = 8
# No number of the model's input passes through these.
_LOOKUPS = {"LabelEncoder", "OneHotEncoder", "MurmurHash3", "TreeEnsembleRegressor", "Shape"}


@repair("factorization machine", "writes the field-aware factorization machine, which ML.NET does not export")
def factorization_machine(step: Step) -> bool:
    b, names = step.b, step.get("FeatureColumns")
    fields = [step.inputs[name].items for name in names]
    if step.get("Model._norm"):
        fields = _normalized(b, fields)
    starts = np.cumsum([step.source(name).size for name in names])[:-1]
    linear = np.array(step.get("Model._linearWeights"), np.float32)[:, None]
    latent = _latent_vectors(step, len(linear), len(fields))

    # sums[f][g] adds up the vectors that the features of field f hold for field g. With them, the cost
    # grows with the number of features, and not with the number of their pairs.
    sums, terms = [], []
    for own, (x, weights, vectors) in enumerate(
        zip(fields, np.split(linear, starts), np.split(latent, starts), strict=True)
    ):
        sums.append([b("MatMul", x, vectors[:, other].copy()) for other in range(len(fields))])
        with_itself = b("MatMul", b("Mul", x, x), np.square(vectors[:, own]).sum(axis=1, keepdims=True))
        within = b("Sub", b("ReduceSumSquare", sums[own][own], axes=[1]), with_itself)
        terms += [b("MatMul", x, weights), b("Mul", within, 0.5)]
    for one, other in combinations(range(len(fields)), 2):
        terms.append(b("ReduceSum", b("Mul", sums[one][other], sums[other][one]), axes=[1]))

    step.give("Score", score := b("Sum", *terms))
    step.give("Probability", falling_sigmoid(b, b("Neg", b.cast(score, DOUBLE))))
    judged = step.outputs[step.get("_thresholdColumn")].items
    step.give("PredictedLabel", b("Greater", judged, float(step.get("_threshold"))))
    return True


def _latent_vectors(step: Step, features: int, fields: int) -> np.ndarray:
    """ML.NET pads the vectors to a multiple of 4, but its AVX loop reads whole groups of 8 and no more."""
    latent: np.ndarray = step.aligned("Model._latentWeightsAligned").reshape(features, fields, -1)
    size, read = step.get("Model.LatentDimension"), latent.shape[2] // _AVX_LANES * _AVX_LANES
    if read < size:
        step.caveat = (
            f"a model that is served on .NET Framework, where ML.NET uses all {size} latent dimensions. "
            f"On .NET it uses {read}, and so does the export"
        )
    return latent[:, :, : min(read, size)] if read else np.zeros_like(latent)


def _normalized(b: Builder, fields: list[ir.Value]) -> list[ir.Value]:
    """ML.NET divides only the items that it stores. A row of zeros scores NaN if dense, and 0 if sparse."""
    norm = b("Sqrt", reduce(partial(b, "Add"), (b("ReduceSumSquare", x, axes=[1]) for x in fields)))
    if not _hold_input_numbers(fields):
        norm = b.where(b("Greater", norm, 0.0), norm, 1, FLOAT)
    return [b("Div", x, norm) for x in fields]


def _hold_input_numbers(fields: list[ir.Value]) -> bool:
    """Numeric inputs are dense, while categories, n-grams and leaves are sparse."""
    seen, pending = set(), list(fields)
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        if value.is_graph_input() and value.dtype not in (ir.DataType.STRING, ir.DataType.UINT32):
            return True
        if (node := value.producer()) and node.op_type not in _LOOKUPS:
            pending += (read for read in node.inputs if read is not None)
    return False
