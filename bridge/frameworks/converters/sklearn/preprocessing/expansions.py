"""Steps that expand features into a basis: polynomials and splines."""

from math import factorial
from typing import Any

import numpy as np

from bridge.building.builder import Builder
from bridge.building.operations.bins import count_below, flat_table
from bridge.building.operations.products import Products
from bridge.building.values import Value
from bridge.errors import UnsupportedError
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.ir.tensors import Array


@converter(
    "PolynomialFeatures",
    Defect(
        "exact products",
        "multiplies in the input's own precision, with scikit-learn's order of operations",
        "skl2onnx multiplies in float32, and in another order.",
    ),
)
def polynomial_features(step: Step) -> Made:
    b, dtype, width, powers = step.b, step.float_type, step.given.width, step.estimator.powers_
    # Each term's factors, last feature first, and then the column of ones.
    factors = np.full((len(powers), max(1, powers.sum(axis=1).max())), width)
    for term, own in zip(factors, powers, strict=True):
        term[: own.sum()] = np.repeat(np.arange(width), own)[::-1]
    products = b.apply(Products(factors), [step.given.matrix(b, dtype)], Value(dtype, len(powers)))[0]
    return step.gives(transform=products)


@converter(
    "SplineTransformer",
    Defect(
        "splines",
        "evaluates each spline as the polynomial that it is between two knots",
        "skl2onnx has no converter for SplineTransformer.",
    ),
)
def splines(step: Step) -> Made:
    basis, b, given = step.estimator, step.b, step.x
    if not basis.degree:
        raise UnsupportedError("Its splines have degree 0, and so are bins. Use KBinsDiscretizer")
    x = _wrapped(b, given, basis) if basis.extrapolation == "periodic" else given
    bounds, origins, terms = zip(*(_pieces(s, basis.extrapolation) for s in basis.bsplines_), strict=True)
    origin, starts = flat_table(origins, 0)
    piece = b("Add", count_below(b, x, bounds), starts)
    offset = b("Unsqueeze", b("Sub", x, b("Gather", origin, piece)), axes=[2])
    most = max(map(len, origins))
    table = np.concatenate([np.pad(own, [(0, 0), (0, most - own.shape[1]), (0, 0)]) for own in terms], axis=1)
    table = table if basis.include_bias else table[..., :-1]
    value = b("Gather", table[-1].copy(), piece)
    for coefficients in table[-2::-1]:
        value = b("Add", b("Mul", value, offset), b("Gather", coefficients.copy(), piece))
    if getattr(basis, "handle_missing", "") == "zeros":
        value = b("Where", b("Unsqueeze", b("IsNaN", given), axes=[2]), 0, value)
    return step.gives(transform=b.cast(b("Reshape", value, [-1, basis.n_features_out_]), step.float_type))


def _wrapped(b: Builder, x: Value, basis: Any) -> Value:
    low, high = np.array([[spline.t[spline.k], spline.t[-spline.k - 1]] for spline in basis.bsplines_]).T
    period, offset = high - low, b("Sub", x, low.copy())
    rest = b("Mod", offset, np.where(period > 0, period, 1), fmod=1)
    inside = b("Where", b("Less", rest, 0), b("Add", rest, period), rest)
    return b("Add", b("Mul", inside, period > 0), low.copy())


def _pieces(spline: Any, extrapolation: str) -> tuple[list[float], list[float], Array]:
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
