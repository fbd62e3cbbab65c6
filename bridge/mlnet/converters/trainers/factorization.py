"""The field-aware factorization machine, written from its weights."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.columns import Dense, Features
from bridge.building.operations.linear import linear
from bridge.building.operations.sigmoid import sigmoid
from bridge.building.values import DOUBLE, FLOAT, Value
from bridge.mlnet.converters.step import Evidence, Step
from bridge.mlnet.converters.trainers.predictor import Predictor, give_judged

_AVX_LANES = 8
# No number of the model's input passes through these.
_LOOKUPS = {"Lookup", "Forest", "MurmurHash3", "Shape"}


class FactorizationMachine(Predictor):
    pattern = "^FieldAwareFactorization"

    def convert(self, step: Step) -> None:
        b, given = step.b, [step.inputs[name] for name in step.get("FeatureColumns")]
        fields = [field.matrix(b, FLOAT) for field in given]
        if step.get("Model._norm"):
            fields = _normalized(b, fields, _hold_input_numbers(Features.joined(given)))
        weights = np.array(step.get("Model._linearWeights"))[:, None]
        latent = np.split(
            _latent_vectors(step, len(weights), len(fields)), np.cumsum([x.width for x in fields])[:-1]
        )
        # sums[f][g] adds up the vectors that the features of field f hold for field g. With them, the cost
        # grows with the number of features, and not with the number of their pairs.
        sums, terms = [], [linear(b, Features.of(*fields), weights, 0, FLOAT)]
        for own, (x, vectors) in enumerate(zip(fields, latent, strict=True)):
            sums.append([b("MatMul", x, vectors[:, other].copy()) for other in range(len(fields))])
            with_itself = b("MatMul", b("Mul", x, x), np.square(vectors[:, own]).sum(axis=1, keepdims=True))
            terms.append(b("Mul", b("Sub", b("ReduceSumSquare", sums[own][own], axes=[1]), with_itself), 0.5))
        for one, other in combinations(range(len(fields)), 2):
            terms.append(b("ReduceSum", b("Mul", sums[one][other], sums[other][one]), axes=[1]))
        score = b.added(terms)
        outputs = {"Score": score, "Probability": b.cast(sigmoid(b, b.cast(score, DOUBLE)), FLOAT)}
        give_judged(step, outputs, step.get("_thresholdColumn"), step.get("_threshold"))
        step.repaired(
            "factorization machine",
            "writes the field-aware factorization machine, which ML.NET does not export",
        )

    def failed_export(self, step: Evidence) -> Iterable[str]:
        yield "ML.NET has no exporter for this stage. Use onnx-bridge export, which writes it."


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


def _normalized(b: Builder, fields: Sequence[Value], are_dense: bool) -> list[Value]:
    """ML.NET divides only the items that it stores. A row of zeros scores NaN if dense, and 0 if sparse."""
    norm = b("Sqrt", b.added([b("ReduceSumSquare", x, axes=[1]) for x in fields]))
    if not are_dense:
        norm = b.where(b("Greater", norm, 0), norm, 1)
    return [b("Div", x, norm) for x in fields]


def _hold_input_numbers(features: Features) -> bool:
    """Numeric inputs are dense, while categories, n-grams and leaves are sparse."""
    seen, forms = set(), (column.form for column in features.columns)
    pending: list[ir.Value] = [form.value for form in forms if isinstance(form, Dense)]
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        if value.is_graph_input() and value.dtype not in (ir.DataType.STRING, ir.DataType.UINT32):
            return True
        if (node := value.producer()) and node.op_type not in _LOOKUPS:
            pending += (read for read in node.inputs if read is not None)
    return False
