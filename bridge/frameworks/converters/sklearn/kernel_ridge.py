"""Kernel ridge regression is a weighted sum of kernels, as Nystroem's map is."""

from bridge.frameworks.converters.sklearn.kernel_approximation import kernel_model

__all__ = ["kernel_model"]
