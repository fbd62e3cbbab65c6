"""Builds a correct export: each transformer is exported alone, repaired, and joined to the previous one."""

from bridge.mlnet.repairs.assembly import repaired_export

__all__ = ["repaired_export"]
