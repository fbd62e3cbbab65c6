"""Names the known defect of ML.NET's exporter that a faulty stage's settings and differing rows show."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT
from bridge.errors import UnsupportedError
from bridge.mlnet.repairs import binary, forests
from bridge.mlnet.repairs.step import Transformer
from bridge.mlnet.repairs.trees import ensembles
from bridge.mlnet.runtime import Chain
from bridge.tables.arrays import Flat
from bridge.validation import Verdict
from bridge.validation.faulty_stage import StageFault

_ENGLISH_ONLY = "ML.NET exports only the English stop words. Give your own list to RemoveStopWords."


class _Evidence(Transformer):
    """One transformer of a faulty stage, and the values that reach it in the rows that differ."""

    def __init__(self, chain: Chain, rows: Any) -> None:
        super().__init__(chain)
        self._rows = rows

    def named(self, *prefixes: str) -> bool:
        return self.name.startswith(prefixes)

    @cached_property
    def values(self) -> list[Any]:
        """For each column that the transformer reads and each differing row, the items as an array."""
        names = [self.get("FeatureColumnName")] if "Prediction" in self.name else dict(self.pairs).values()
        batch = self.before.transform(self._rows, [self.source(name) for name in dict.fromkeys(names)])
        return [flat.row(row) for flat in map(Flat.of, batch.columns) for row in range(batch.num_rows)]

    @property
    def texts(self) -> list[str]:
        return [item for items in self.values for item in items if isinstance(item, str)]

    @property
    def has_nan(self) -> bool:
        return any(items.dtype.kind == "f" and np.isnan(items).any() for items in self.values)


def explain(chain: Chain, fault: StageFault) -> str:
    """Return the known cause of a fault in the last stage of `chain`, with its workaround, or ""."""
    steps = [_Evidence(prefix, fault.rows) for i, prefix in chain.by_step() if i == fault.stage.index]
    try:
        with np.errstate(all="ignore"):  # The rows may hold NaN and infinities.
            return next(_causes(steps, fault), "")
    except UnsupportedError as error:
        return f"The cause is unknown, because {error}."


def _causes(steps: list[_Evidence], fault: StageFault) -> Iterator[str]:
    if fault.dropped:
        if any(step.named("Image", "OnnxTransformer") for step in steps):
            yield "ML.NET exports no stage that works on pictures or applies an ONNX model."
        keeps = ("_keepDiacritics", "_keepNumbers", "_keepPunctuations")
        if any(step.named("TextNormalizing") and not all(map(step.get, keeps)) for step in steps):
            yield "NormalizeText exports only if it keeps diacritics, numbers and punctuation. Keep them all."
        yield "ML.NET cannot export this stage, and omits it and all before it. Use another in its place."
    for step in steps:
        if not fault.repaired and fault.verdict in _STOCK_DEFECTS:
            yield from _STOCK_DEFECTS[fault.verdict](step, fault.detail)
        if fault.verdict is Verdict.DIFFERS:
            yield from _limits_of_onnx(step)


def _failed_exports(step: _Evidence, _: str) -> Iterator[str]:
    made = step.made.values()
    if undefined := [column.name for column in step.chain.inputs if not column.dtype]:
        yield f"ONNX has no type for the input column {undefined[0]}. Drop it before training."
    if step.named("Normalizing") and {*step.kind("Columns.*.ModelParameters")} != {"Affine"}:
        yield "Binning and CDF normalizers do not export. Use NormalizeMinMax, or pass useCdf: false."
    if step.named("Hashing") and any(step.get("_columns.*.Combine")):
        yield "Hashing a whole vector to one key does not export. Pass combine: false."
    if step.named("Hashing") and any(step.get("_columns.*.UseOrderedHashing")):
        yield "Ordered hashing of a vector does not export. Pass useOrderedHashing: false."
    if step.named("ColumnConcatenating") and any(c.dtype.is_string() or not c.size for c in made):
        yield "Concatenate exports only for numbers of a fixed size. Encode each text column first."
    if step.named("ColumnConcatenating") and any(c.dtype is ir.DataType.BOOL for c in made):
        yield "Concatenate does not export for booleans. Convert them to Single first."
    if _has_other_stop_words(step):
        yield _ENGLISH_ONLY
    if step.named("ValueToKey") and any(c.dtype.is_integer() and c.dtype.bitwidth == 8 for c in step.sources):
        yield "8-bit integers do not export as keys. Convert them to Int32 first."
    if step.named("ValueMapping") and all(c.dtype.is_string() for c in (*made, *step.sources)):
        yield "A mapping from text to text does not export. Map to keys or numbers."
    if step.named("MissingValue") and any(c.dtype is not FLOAT for c in step.sources):
        yield "This stage exports for float32 only. Convert the column to Single."
    if step.named("Expression", "TreeEnsembleFeaturization", "FieldAwareFactorization", "ApproximatedKernel"):
        yield "ML.NET has no exporter for this stage. Use onnx-bridge export, which writes it."
    if "<PriorModel" in step.name:
        yield "A Prior model does not export once it has been saved and loaded."


def _failed_runs(step: _Evidence, error: str) -> Iterator[str]:
    # ONNX Runtime gives these two errors no code of their own, and a graph that does not load leaves no rows.
    if "construct locale" in error:
        yield "StringNormalizer needs the en_US.UTF-8 locale. Install it wherever the model runs."
    if "Linear" in error and "more than 2 dimension" in error:
        yield "A one-hot column has an extra axis in the graph. Put Concatenate between it and the trainer."
    if step.named("Normalizing") and any(column.dtype is DOUBLE for column in step.sources):
        yield "ONNX's Scaler gives only float32. Convert the column to Single first."
    if step.named("PrincipalComponent") and any(output == source for output, source in step.pairs):
        yield "The graph reads its own output when PCA overwrites its input. Give the output a new name."
    if step.named("TokenizingByCharacters") and any(column.shape for column in step.sources):
        yield "The graph's character tokenizer takes one text in each row, and not a vector of words."
    if step.named("WordEmbedding"):
        yield "ML.NET writes an invalid graph for word embeddings. Look the vectors up outside the model."
    if step.named("BinaryPrediction") and "Binarizer" in error and step.has_nan:
        yield "A NaN feature gives a NaN score, on which the Binarizer fails. Add ReplaceMissingValues."
    yield from _categorical_splits(step)


def _wrong_batches(step: _Evidence, _: str) -> Iterator[str]:
    if step.named("SlotsDropping"):
        yield "The graph selects the features of the first row only. Run one row at a time."
    if "Tokenizing" in step.name or step.named("Ngram"):
        yield "The graph pads or merges the tokens of a batch's rows. Run one row at a time."


def _wrong_rows(step: _Evidence, _: str) -> Iterator[str]:
    if step.named("LpNorm"):
        yield from _wrong_norms(step)
    if step.named("Normalizing") and any(a != b and b in step.made for a, b in step.pairs):
        yield "The stage overwrites a column that it also reads, so the graph reads the new one. Split it."
    if step.named("ValueToKey", "ValueMapping") and any(c.dtype is DOUBLE for c in step.sources):
        yield "The graph looks a float64 up as a float32, so it finds near misses. Convert it to Single."
    if step.named("KeyToValue") and any(0 in keys for keys in step.values):
        yield "For the missing key the graph gives '_Unused' or 0, and ML.NET '' or NaN. Check the key for 0."
    if step.named("TypeConverting") and any(column.dtype.is_string() for column in step.made.values()):
        yield "The graph formats numbers as text in another way than .NET. Convert them outside the model."
    if _has_other_stop_words(step):
        yield _ENGLISH_ONLY
    if step.named("Hashing") and step.get("_nonOnnxExportableVersion"):
        yield "The model hashes as ML.NET did before 1.5, and the graph as it does since. Train it again."
    if step.named("Hashing") and (step.has_nan or "" in step.texts):
        yield "The graph hashes NaN and empty text, for which ML.NET gives the key 0. Replace them first."
    if step.named("Hashing") and any(text != text.strip(" ") for text in step.texts):
        yield "The graph hashes leading and trailing spaces, which ML.NET ignores. Trim the text first."
    if step.named("Hashing") and not "".join(step.texts).isascii():
        yield "ML.NET hashes non-ASCII text by other bytes than its UTF-8, unlike ONNX. Use MapValueToKey."
    if step.named("ColumnConcatenating") and any(c.dtype is not FLOAT for c in step.made.values()):
        yield "The graph concatenates as float32, which rounds other types. Convert them to Single first."
    if step.named("TokenizingByCharacters") and any(ord(c) > 0xFFFF for c in "".join(step.texts)):
        yield "ML.NET splits an emoji into two UTF-16 units, and the graph does not. Remove emoji first."
    if step.named("NgramExtracting") and any(
        any(n[:-1]) for n in step.get("_transformInfos.*.NonEmptyLevels")
    ):
        yield "The export of a loaded model counts only the longest n-grams. Pass useAllLengths: false."
    if step.named("NgramExtracting"):
        lengths, skips = (step.get(f"_transformInfos.*.{name}Length") for name in ("Ngram", "Skip"))
        if any(length > 2 and skip for length, skip in zip(lengths, skips, strict=True)):
            yield "ONNX skips the same number of tokens at every gap of an n-gram. Pass skipLength: 0."
    if "<KMeans" in step.name:
        yield "The graph counts clusters from 0, and ML.NET from 1. Add 1 to PredictedLabel."
    yield from _categorical_splits(step)
    if "<OneVersusAll" in step.name:
        yield from _extreme_classes(step)
    if step.named("MulticlassPrediction") and step.has_nan:
        yield "For a NaN feature the graph gives another label or scores. Add ReplaceMissingValues."


def _wrong_norms(step: _Evidence) -> Iterator[str]:
    norms, centred, scales = (step.get(f"_columns.*.{name}") for name in ("Norm", "EnsureZeroMean", "Scale"))
    rows = [row - row.mean() if any(centred) else row for row in step.values]
    if set(scales) != {1}:
        yield "The graph ignores the scale. Leave it at 1."
    if "Infinity" in norms and any(row.max() < -row.min() for row in rows):
        yield "The graph's infinity norm takes the maximum, not the largest magnitude. Use another norm."
    if step.has_nan:
        yield "The graph normalizes a row that holds NaN differently. Add ReplaceMissingValues."
    if any(np.abs(row).sum() > 1e8 for row in rows):
        yield "ML.NET does not divide by a norm over 1e8, and the graph does. Scale the features down first."
    if (any(centred) or "StandardDeviation" in norms) and any(row.min() == row.max() for row in rows):
        yield "The graph divides by zero for a row whose values are all equal."


def _categorical_splits(step: _Evidence) -> Iterator[str]:
    for path in ensembles(step, "Model") if "Prediction" in step.name else ():
        if any(map(any, step.get(f"{path}.Trees.*.CategoricalSplit"))):
            yield "Categorical splits are exported wrongly. Turn UseCategoricalSplit or CategoricalSplit off."


def _extreme_classes(step: _Evidence) -> Iterator[str]:
    models, formula = binary.parts(step, "Model.SubModelParameters"), step.get("Model._impl.OutputFormula")
    if formula == "Softmax" and (np.abs(_scores(step, models).max(axis=1)) > 80).any():
        yield "The graph's softmax overflows or underflows float32 for these scores. Pass UseSoftmax = false."
    if formula == "ProbabilityNormalization" and step.kind(f"{models[0]}.Calibrator") == "Platt":
        slopes, offsets = (
            step.get(f"Model.SubModelParameters.*.Calibrator.{n}") for n in ("Slope", "Offset")
        )
        if (np.exp(-np.logaddexp(0, _scores(step, models) * slopes + offsets)).sum(axis=1) < 0.01).any():
            yield (
                "Every class has a tiny probability, for which ONNX Runtime's Sigmoid is imprecise, and "
                "OneVersusAll scales that error up. Pass useProbabilities: false, or use SdcaMaximumEntropy."
            )


def _scores(step: _Evidence, models: list[str]) -> np.ndarray:
    """For each differing row, the score of each binary model. ML.NET exports only linear ones and trees."""
    columns = []
    for model in (binary.uncalibrated(step, model) for model in models):
        if step.kind(model) == "Trees":
            trees = forests.read(step, f"{model}.TrainedEnsemble")
            columns.append([sum(tree.output(row) for tree in trees) for row in step.values])
        else:
            weights, bias = np.array(step.get(f"{model}.Weights")), step.get(f"{model}.Bias")
            columns.append([weights @ row + bias for row in step.values])
    return np.array(columns).T


def _has_other_stop_words(step: _Evidence) -> bool:
    return step.name.startswith("StopWords") and (
        any(step.get("_columns.*.LanguageColumn")) or {*step.get("_columns.*.Language")} != {"English"}
    )


def _limits_of_onnx(step: _Evidence) -> Iterator[str]:
    """The differences that remain after the repairs."""
    if step.named("ApproximatedKernel") and any(np.abs(row).max() > 100 for row in step.values):
        yield "The cosine of a large float32 is rounding noise. Normalize the features first."


_STOCK_DEFECTS = {
    Verdict.EXPORT_FAILED: _failed_exports,
    Verdict.RUN_FAILED: _failed_runs,
    Verdict.DIFFERS: _wrong_rows,
    Verdict.AGREES_ROW_BY_ROW: _wrong_batches,
}
