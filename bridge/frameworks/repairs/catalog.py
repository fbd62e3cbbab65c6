"""Finds the repairs for an estimator."""

from typing import Any

from bridge.frameworks.repairs import (
    bins,
    boosters,
    committees,
    distributions,
    encoders,
    estimating_imputers,
    expansions,
    functions,
    histograms,
    imputers,
    kernels,
    linear,
    neighbors,
    projections,
    reductions,
    scalers,
    trees,
    vectorizers,
    wrappers,
)
from bridge.frameworks.repairs.step import StepRepair

REPAIRS: tuple[StepRepair, ...] = (
    *scalers.REPAIRS,
    *linear.REPAIRS,
    *kernels.REPAIRS,
    *neighbors.REPAIRS,
    *projections.REPAIRS,
    *committees.REPAIRS,
    *reductions.REPAIRS,
    *wrappers.REPAIRS,
    *bins.REPAIRS,
    *distributions.REPAIRS,
    *estimating_imputers.REPAIRS,
    *expansions.REPAIRS,
    *functions.REPAIRS,
    *vectorizers.REPAIRS,
    *trees.REPAIRS,
    *histograms.REPAIRS,
    *boosters.REPAIRS,
    *encoders.REPAIRS,
    *imputers.REPAIRS,
)
_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "bridge")


def repairs_for(estimator: Any) -> list[StepRepair]:
    """A user's class gets none, whatever its name or base, since it may compute something else."""
    kind = type(estimator)
    is_known = kind.__module__.partition(".")[0] in _LIBRARIES
    return [repair for repair in REPAIRS if is_known and kind.__name__ in repair.classes]
