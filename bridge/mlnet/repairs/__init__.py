"""A faithful export: each step is exported alone, repaired, and joined to the last."""

from bridge.mlnet.repairs.assembly import repaired_export

__all__ = ["repaired_export"]
