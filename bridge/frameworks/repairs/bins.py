"""Steps that compare a number with edges, where the last bit decides."""

import numpy as np

from bridge.building.builder import DOUBLE, FLOAT
from bridge.frameworks import answers
from bridge.frameworks.repairs import folding
from bridge.frameworks.repairs.encoders import one_hot
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.step import Made, Step, repair


@repair(
    "exact bin edges",
    "compares with the bin edges in double precision",
    defect="skl2onnx rounds the bin edges to float32, so a value at an edge falls into the wrong bin, and it "
    "cannot convert the default encoding, 'onehot'.",
    classes="KBinsDiscretizer",
)
def exact_bin_edges(step: Step) -> Made:
    binner, b = step.estimator, step.b
    value = (step.given.cast(b, FLOAT) if binner.dtype == np.float32 else step.given).matrix(b, DOUBLE)
    # A value at an edge belongs to the bin above it.
    bounds = [np.nextafter(edges[1:-1].astype(np.float64), -np.inf).tolist() for edges in binner.bin_edges_]
    bins = folding.count_below(b, value, bounds)
    if binner.encode == "ordinal":
        return step.gives(b.cast(bins, FLOAT), dtype=FLOAT)
    most = int(max(binner.n_bins_))
    flags = Features.of(one_hot(b, bins, most), FLOAT, most * len(bounds))
    used = np.flatnonzero(np.arange(most) < binner.n_bins_[:, None])
    return {answers.FEATURES: flags.select(b, used.tolist())}


@repair(
    "exact threshold",
    "compares with the threshold in the input's own precision",
    defect="skl2onnx compares in float32, so a value beside the threshold falls on the wrong side.",
    classes="Binarizer",
)
def exact_threshold(step: Step) -> Made:
    b, threshold = step.b, step.estimator.threshold
    dtype = FLOAT if np.result_type(step.float_type.numpy(), threshold) == np.float32 else DOUBLE
    if folding.is_exact(b, value := step.matrix(dtype)):
        above = b("Greater", value, b.constant(threshold, dtype))
    else:
        above = folding.count_below(
            b, value, [[float(np.array(threshold, dtype.numpy()))]] * step.given.width
        )
    return step.gives(b.cast(above, FLOAT), dtype=FLOAT)


REPAIRS = (exact_bin_edges, exact_threshold)
