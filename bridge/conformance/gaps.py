"""What a case leaves unchecked even when it passes."""

from collections.abc import Iterator

from bridge import testdata
from bridge.compare.slack import is_too_wide

_SHOWN_DATA_SETS = 3


def unchecked(case: testdata.Case) -> Iterator[str]:
    """A sentence for each output that lacks an expected value, or whose tolerance is too wide to test it."""
    tolerance = case.tolerance
    shown = f"rtol {tolerance.rtol:g}, atol {tolerance.atol:g}"
    wide = f"has a tolerance ({shown}) as large as all its expected values"
    for name in dict.fromkeys(value.name or "" for value in case.model.graph.outputs):
        absent = [each.name for each in case.data_sets if name not in each.outputs]
        given = (each for each in case.data_sets if name in each.outputs)
        loose = [each.name for each in given if is_too_wide(tolerance, each.outputs[name])]
        for gap, data_sets in (("has no expected value", absent), (wide, loose)):
            if data_sets:
                yield f"output {name!r} {gap}{_where(data_sets, case)}"


def _where(data_sets: list[str], case: testdata.Case) -> str:
    if len(data_sets) == len(case.data_sets):
        return ""
    more = len(data_sets) - _SHOWN_DATA_SETS
    return f" in {', '.join(data_sets[:_SHOWN_DATA_SETS])}{f' and {more} more' if more > 0 else ''}"
