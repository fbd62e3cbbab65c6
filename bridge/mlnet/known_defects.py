"""Known faults of ML.NET's exporter, each in a sentence with its way round."""

import re

from bridge.mlnet.runtime import Chain
from bridge.validation.faulty_stage import StageFault

_NUMBERS_AS_TEXT = (
    "TypeConverting",
    "differs",
    "ONNX writes numbers as text in another way. Convert outside the model.",
)
# A stage's name, the verdict on its prefix followed by the error if any, and the cause.
OWN_FAULTS = (
    (
        "",
        "construct locale",
        "StringNormalizer needs the en_US.UTF-8 locale, which this system lacks. "
        "Install it wherever the model runs, or normalise the text before the model.",
    ),
    (
        "",
        "Binarizer.*is NaN",
        "A NaN feature gives a NaN score, on which the graph's Binarizer fails. Add ReplaceMissingValues.",
    ),
    (
        "TextFeaturizing",
        "^dropped|export-failed",
        "FeaturizeText strips diacritics by default, which ML.NET does not export. Set KeepDiacritics = "
        "true, and keep numbers and punctuation.",
    ),
    (
        "TextNormalizing",
        "^dropped",
        "ML.NET leaves this stage out, with all before it, unless it keeps diacritics, numbers and "
        "punctuation. Pass keepDiacritics: true.",
    ),
    (
        "",
        "^dropped",
        "ML.NET cannot export this stage, and leaves it out with all before it. Use another, or do its work "
        "before the model.",
    ),
    (
        "^Normalizing",
        "export-failed",
        "Only normalizers that scale and shift export, not binning or CDF ones. Pass useCdf: false.",
    ),
    ("^Normalizing", r"run-failed.*double", "Scaler gives only float32. Convert the column to Single first."),
    (
        "LpNorm",
        "differs",
        "The graph's infinity norm takes the maximum, not the largest magnitude, and its deviation ignores "
        "the scale. Any norm is wrong for a row with NaN or a norm over 1e8, and with a zero mean for a "
        "constant row.",
    ),
    (
        "",
        "Linear.*more than 2 dimension",
        "A one-hot column has an axis too many in the graph. Put Concatenate between it and the trainer.",
    ),
    ("PrincipalComponent", "run-failed", "In place, the graph reads its own output. Give it a new name."),
    (
        "^Normalizing",
        "differs",
        "If the stage overwrites a column that it also reads: the graph reads the new one. Use two stages.",
    ),
    (
        "^ValueToKey|^ValueMapping",
        "differs",
        "The graph looks a float64 up as a float32, so it finds near misses. Convert it to Single first.",
    ),
    ("", "Unsupported type", "An input column, used or not, is a date or the like. Drop it before training."),
    ("KMeans", "differs", "The graph counts clusters from 0, and ML.NET from 1. Add 1 to PredictedLabel."),
    (
        "KeyToValue",
        "differs",
        "For the missing key the graph gives '_Unused' or 0, and ML.NET '' or NaN. Check the key for 0.",
    ),
    (
        "Hashing",
        "differs",
        "The graph hashes NaN, the empty text, text with spaces at an end and text beyond ASCII in another "
        "way than ML.NET. Replace them first.",
    ),
    (
        "Hashing",
        "export-failed",
        "Ordered hashing of a vector does not export. Pass useOrderedHashing: false.",
    ),
    (
        "ColumnConcatenating",
        "differs",
        "The graph concatenates through float32, which rounds large integers. Convert them to Single first.",
    ),
    (
        "ColumnConcatenating",
        "export-failed",
        "Only numbers of fixed size export. Encode each text on its own.",
    ),
    _NUMBERS_AS_TEXT,
    ("ValueToKey", "export-failed", "8-bit integers do not export as keys. Convert them to Int32 first."),
    (
        "^ValueMapping",
        "export-failed",
        "A mapping from text to text does not export. Map to keys or numbers.",
    ),
    ("MissingValue", "export-failed", "It exports for float32 only. Convert the column to Single."),
    (
        "SlotsDropping",
        "row-by-row",
        "The graph selects features of the first row only. Run one row at a time.",
    ),
    (
        "TokenizingByCharacters",
        "differs",
        "ML.NET splits an emoji in two UTF-16 units, and the graph does not. Remove such characters first.",
    ),
    (
        "Tokenizing|TextFeaturizing|Ngram|WordBag",
        "row-by-row",
        "The graph pads or merges the tokens of a batch's rows. Run one row at a time.",
    ),
    (
        "TextFeaturizing|Ngram|WordBag",
        "differs",
        "The export of a loaded model counts only the longest n-grams. Pass useAllLengths: false.",
    ),
    ("WordEmbedding", "run-failed", "ML.NET writes an invalid graph. Look the vectors up outside the model."),
    (
        "LightGbm|FastTree|FastForest",
        "nodes_featureids|differs",
        "If it was trained with categorical splits: those are exported wrongly. Train with "
        "UseCategoricalSplit (LightGbm) or CategoricalSplit (FastTree) false.",
    ),
    (
        "Multiclass",
        "differs",
        "If the rows hold NaN: ML.NET then gives no label, or other scores, where the graph picks a class. "
        "Add ReplaceMissingValues.",
    ),
    ("Prior", "export-failed", "A Prior model does not export once it has been saved and loaded."),
)

# What is left once an export has been repaired.
LIMITS = (
    _NUMBERS_AS_TEXT,
    (
        "Hashing",
        "differs",
        "ML.NET hashes text beyond ASCII by other bytes than its UTF-8, which is all that ONNX can hash. Use "
        "MapValueToKey or OneHotEncoding.",
    ),
    (
        "ApproximatedKernel",
        "differs",
        "The cosine of a large float32 is rounding noise. Normalize the features first.",
    ),
    (
        "TextFeaturizing|Ngram",
        "differs",
        "If n-grams of over 2 tokens have skips: ONNX skips the same count at each gap, so pass skipLength: "
        "0. If the text has characters beyond U+FFFF, other than emoji: pass CharFeatureExtractor = null.",
    ),
    (
        "TokenizingByCharacters",
        "differs",
        "ONNX cannot take apart characters beyond U+FFFF, other than emoji. Remove them first.",
    ),
)


def explain(chain: Chain, fault: StageFault) -> str:
    """The known cause of a fault in the last stage of `chain`, or ""."""
    facts = f"{'dropped ' if fault.dropped else ''}{fault.verdict} {fault.detail}"
    known = LIMITS if fault.repaired else OWN_FAULTS
    return next(
        (why for name, sign, why in known if re.search(name, fault.stage.name) and re.search(sign, facts)), ""
    )
