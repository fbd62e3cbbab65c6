"""The one rule for "these two values agree", and how they differ."""

from bridge.compare.result import Difference, Element
from bridge.compare.tolerance import Tolerance
from bridge.compare.values import difference

__all__ = ["Difference", "Element", "Tolerance", "difference"]
