"""Steps that expand features into a basis: polynomials and splines."""

from math import factorial
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, Builder
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.step import Made, Step, repair


@repair(
    "exact products",
    "multiplies in the input's own precision, with scikit-learn's order of operations",
    defect="skl2onnx multiplies in float32, and in another order.",
    classes="PolynomialFeatures",
)
def exact_products(step: Step) -> Made:
    b, dtype, width, powers = step.b, step.float_type, step.given.width, step.estimator.powers_
    # Each term's factors, last feature first, and then the column of ones.
    factors = np.full((len(powers), max(1, powers.sum(axis=1).max())), width)
    for term, own in zip(factors, powers, strict=True):
        term[: own.sum()] = np.repeat(np.arange(width), own)[::-1]
    # With the features as rows, Gather copies runs of memory and not single items.
    padded = b("Pad", b("Transpose", step.matrix()), [0, 0, 1, 0], b.constant(1, dtype))
    value = b("Gather", padded, factors[:, 0].copy())
    for places in factors.T[1:]:
        value = b("Mul", value, b("Gather", padded, places.copy()))
    # ONNX Runtime 1.20 would fuse a bare Transpose with a later MatMul, into a kernel that has no doubles.
    return step.gives(b("Reshape", b("Transpose", value), [-1, len(powers)]))


@repair(
    "splines",
    "evaluates each spline as the polynomial that it is between two knots",
    defect="skl2onnx has no converter for SplineTransformer.",
    classes="SplineTransformer",
)
def splines(step: Step) -> Made:
    basis, b, given = step.estimator, step.b, step.matrix(DOUBLE)
    if not basis.degree:
        raise UnsupportedError("Its splines have degree 0, and so are bins. Use KBinsDiscretizer")
    x = _wrapped(b, given, basis) if basis.extrapolation == "periodic" else given
    bounds, origins, terms = zip(*(_pieces(s, basis.extrapolation) for s in basis.bsplines_), strict=True)
    origin, starts = b.table(origins, 0, DOUBLE)
    piece = b("Add", b.count_below(x, bounds, DOUBLE), starts)
    offset = b("Unsqueeze", b("Sub", x, b("Gather", origin, piece)), axes=[2])
    most = max(map(len, origins))
    table = np.concatenate([np.pad(own, [(0, 0), (0, most - own.shape[1]), (0, 0)]) for own in terms], axis=1)
    table = table if basis.include_bias else table[..., :-1]
    value = b("Gather", table[-1].copy(), piece)
    for coefficients in table[-2::-1]:
        value = b("Add", b("Mul", value, offset), b("Gather", coefficients.copy(), piece))
    if getattr(basis, "handle_missing", "") == "zeros":
        value = b("Where", b("Unsqueeze", b("IsNaN", given), axes=[2]), np.float64(0), value)
    made = Features.of(b("Flatten", value, axis=1), DOUBLE, basis.n_features_out_)
    return {answers.FEATURES: made.cast(b, step.float_type)}


def _wrapped(b: Builder, x: ir.Value, basis: Any) -> ir.Value:
    low, high = np.array([[spline.t[spline.k], spline.t[-spline.k - 1]] for spline in basis.bsplines_]).T
    period, offset = high - low, b("Sub", x, low.copy())
    rest = b("Mod", offset, np.where(period > 0, period, 1), fmod=1)
    inside = b("Where", b("Less", rest, np.float64(0)), b("Add", rest, period), rest)
    return b("Add", b("Mul", inside, (period > 0).astype(np.float64)), low.copy())


def _pieces(spline: Any, extrapolation: str) -> tuple[list[float], list[float], np.ndarray]:
    """The bounds between the pieces, each piece's origin, and its coefficients [power, piece, spline].

    The first piece lies below the knots and the last above them. The last knot is a piece of its own.
    """
    knots = np.unique(spline.t[spline.k : -spline.k])
    bounds = [*np.nextafter(knots, -np.inf), knots[-1]]
    origins = [bounds[0] if extrapolation == "continue" else knots[0], *knots, knots[-1]]
    terms = np.array([spline(origins, nu=power) / factorial(power) for power in range(spline.k + 1)])
    if kept := {"constant": 1, "linear": 2}.get(extrapolation):
        outer = max(spline.k, kept)  # Only so many splines go on past each end.
        terms[kept:, [0, -1]] = terms[:, 0, outer:] = terms[:, -1, :-outer] = 0
    return bounds, origins, terms


REPAIRS = (exact_products, splines)
