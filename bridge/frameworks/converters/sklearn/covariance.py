"""Outliers by the Mahalanobis distance."""

from bridge.building.operations.linear import linear
from bridge.frameworks.converters.scores import total, unconverted
from bridge.frameworks.converters.sklearn.linear_model import outliers
from bridge.frameworks.converters.step import Made, Step, converter


@converter("EllipticEnvelope", unconverted("envelope", "builds the Mahalanobis distance"))
def envelope(step: Step) -> Made:
    model, b = step.estimator, step.b
    gap = b("Sub", step.x, model.location_)
    distance = total(b, b("Mul", linear(b, gap, model.get_precision()), gap))
    return outliers(step, b("Sub", -model.offset_, distance))
