"""Maps each transformer to its repairs, and to a workaround for when it cannot be exported."""

import re

from bridge.mlnet.repairs import (
    expressions,
    factorization,
    formatting,
    hashes,
    kernel_map,
    keys,
    multiclass,
    networks,
    ngrams,
    numbers,
    pixels,
    predictors,
    scores,
    text,
    tree_features,
    trees,
)
from bridge.mlnet.repairs.step import StepRepair, overwritten_sources

# Each pattern is searched for in the transformer's name. The repairs are applied in this order.
_REPAIRS: tuple[tuple[str, StepRepair], ...] = (
    ("", overwritten_sources),
    ("^ImagePixelExtracting", pixels.extracted_pixels),
    ("^OnnxTransformer", networks.embedded_network),
    ("^TextNormalizing", text.text_normalization),
    ("^WordTokenizing", text.word_tokens),
    ("StopWordsRemoving", text.stop_words),
    ("^TokenizingByCharacters", text.character_tokens),
    ("^NgramExtracting", ngrams.ngrams),
    ("^WordEmbedding", text.word_embedding),
    ("^KeyToValue", keys.missing_key),
    ("^ValueToKey", keys.small_integer_keys),
    ("^ValueMapping", keys.text_mapping),
    ("^ValueToKey|^ValueMapping", keys.double_keys),
    ("^KeyToVector", keys.one_hot_shape),
    ("^KeyToBinaryVector", keys.binary_keys),
    ("^TypeConverting", formatting.numbers_as_text),
    ("^HashingTransformer", hashes.hashed_text),
    ("^HashingTransformer", hashes.hashed_numbers),
    ("^HashingTransformer", hashes.missing_hashes),
    ("^NgramHashing", hashes.hashed_ngrams),
    ("^LpNormNormalizing", numbers.norms),
    ("^NormalizingTransformer", numbers.normalizers),
    ("^MissingValueReplacing", numbers.missing_doubles),
    ("^MissingValueIndicator", numbers.missing_flags),
    ("^ColumnConcatenating", numbers.concatenation),
    ("^SlotsDropping", numbers.selected_slots),
    ("^ApproximatedKernel", kernel_map.kernel_map),
    ("^Expression", expressions.expression),
    ("^TreeEnsembleFeaturization", tree_features.tree_features),
    ("^FieldAwareFactorization", factorization.factorization_machine),
    ("<OneVersusAll", multiclass.one_versus_all),
    ("<PairwiseCoupling", multiclass.pairwise_coupling),
    ("^BinaryPrediction|PlattCalibrator", scores.small_probabilities),
    ("Prediction", trees.categorical_splits),
    ("^ClusteringPrediction", scores.cluster_labels),
    ("^(Binary|Multiclass)Prediction", scores.nan_scores),
    ("<NaiveBayes", scores.nan_features),
    ("^NaiveCalibrator", scores.nan_probabilities),
    ("^IsotonicCalibrator", scores.isotonic),
    ("<PriorModel", predictors.prior),
    ("<Gam", predictors.additive_model),
    ("<LdSvm", predictors.local_deep_svm),
    ("<PcaModel", predictors.pca_anomalies),
)
_WORKAROUNDS = {
    "^ImageLoading": "ONNX cannot read files: read their bytes first, and export the rest with --from.",
    "^OnnxTransformer": "Only tensors of a fixed size export: state their sizes in shapeDictionary.",
    "^LatentDirichlet": "It samples at random: run it first, and export the rest with --from.",
    "CustomMapping": "ONNX cannot hold code: do this work first, and export the rest with --from.",
    "Prediction": "Use a trainer that exports, such as Sdca, FastTree or LightGbm.",
    "": "Use another, do its work outside the model, or leave its columns out with --outputs.",
}


def repairs_for(step_name: str) -> list[StepRepair]:
    return [repair for pattern, repair in _REPAIRS if re.search(pattern, step_name)]


def workaround(step_name: str) -> str:
    return next(advice for pattern, advice in _WORKAROUNDS.items() if re.search(pattern, step_name))
