"""Repairs LightGBM's and XGBoost's models."""

from bridge.frameworks.repairs.boosters.defects import REPAIRS

__all__ = ["REPAIRS"]
