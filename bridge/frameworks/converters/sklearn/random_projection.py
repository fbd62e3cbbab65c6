"""A random projection is applied as a learned one is."""

from bridge.frameworks.converters.sklearn.decomposition import projection

__all__ = ["projection"]
