"""Self-training, which predicts with the estimator that it has fitted."""

from bridge.frameworks.converters.sklearn.linear_model import inner_estimator

__all__ = ["inner_estimator"]
