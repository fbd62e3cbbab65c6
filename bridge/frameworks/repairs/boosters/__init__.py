"""Repairs LightGBM's and XGBoost's models."""

from bridge.frameworks.repairs.boosters.defects import REPAIRS
from bridge.frameworks.repairs.boosters.reading import splits

__all__ = ["REPAIRS", "splits"]
