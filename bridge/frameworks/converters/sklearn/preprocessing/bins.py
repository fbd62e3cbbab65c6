"""Steps that compare a number with edges, where the last bit decides."""

import numpy as np

from bridge.building import folding
from bridge.building.columns import Features, OneHot
from bridge.building.mapping import above
from bridge.building.values import DOUBLE, FLOAT
from bridge.frameworks.converters.step import Defect, Made, Step, converter


@converter(
    "KBinsDiscretizer",
    Defect(
        "exact bin edges",
        "compares with the bin edges in double precision",
        "skl2onnx rounds the bin edges to float32, so a value at an edge falls into the wrong bin, and it "
        "cannot convert the default encoding, 'onehot'.",
    ),
)
def discretizer(step: Step) -> Made:
    binner, b = step.estimator, step.b
    # A value at an edge belongs to the bin above it.
    bounds = [np.nextafter(edges[1:-1].astype(np.float64), -np.inf) for edges in binner.bin_edges_]
    bins = folding.bins(b, step.given.cast(b, FLOAT) if binner.dtype == np.float32 else step.given, bounds)
    if binner.encode == "ordinal":
        return step.gives(transform=b.cast(bins, FLOAT))
    codes = [Features.of(bins).column(b, place).dense(b).value for place in range(bins.width)]
    forms = (OneHot.of(own, int(n), range(n)) for own, n in zip(codes, binner.n_bins_, strict=True))
    return step.gives(transform=Features.of(*forms))


@converter(
    "Binarizer",
    Defect(
        "exact threshold",
        "compares with the threshold in the input's own precision",
        "skl2onnx compares in float32, so a value beside the threshold falls on the wrong side.",
    ),
)
def binarizer(step: Step) -> Made:
    b, given, threshold = step.b, step.given, step.estimator.threshold
    dtype = FLOAT if np.result_type(step.float_type.numpy(), threshold) == np.float32 else DOUBLE
    edge, parts = np.array([threshold], dtype.numpy()), []
    for run, _ in given.runs():
        if folding.is_exact(run):
            parts.append(above(b, run, dtype, threshold))
        else:
            parts.append(Features.of(b.cast(folding.bins(b, run, [edge] * run.width, dtype), dtype)))
    return step.gives(transform=Features.joined(parts))
