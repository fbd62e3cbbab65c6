"""Builds a correct export. Each step is converted alone, by its library's converter or by a repair."""

from bridge.frameworks.repairs.assembly import repaired_export, stock_defects

__all__ = ["repaired_export", "stock_defects"]
