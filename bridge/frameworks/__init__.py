"""The Sources for models that are trained in Python. A framework is imported only when a model needs it."""

from bridge.frameworks.loading import load

__all__ = ["load"]
