"""Decides which value of A goes with which of B, and compares them."""

import filecmp
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np

from bridge import ir
from bridge.compare import Tolerance, difference
from bridge.diffing.causes import explain_difference
from bridge.diffing.masks import with_masks
from bridge.diffing.operands import Operand, read_operand
from bridge.diffing.results import Cause, Diff, Entry, Role
from bridge.diffing.significance import is_whole
from bridge.errors import InvalidValueError
from bridge.files import StrPath
from bridge.names import doubt_about_order, match
from bridge.testdata.binding import listed
from bridge.testdata.case import DataSet

Values = dict[str, ir.Data]
_MAX_SWAPPED = 8


def diff(
    a: StrPath, b: StrPath, *, name: str | None = None, rtol: float | None = None, atol: float | None = None
) -> Diff:
    """Compare two of: a .npy, .npz or .pb file, a data set's folder, a case folder.

    If one side holds a single value, `name` says which of the other side's values to compare it with.
    The tolerance is by default the stricter of the cases' own, or else ONNX's.
    """
    ours, theirs = read_operand(Path(a)), read_operand(Path(b))
    stated = [s.tolerance or Tolerance() for s in (ours, theirs) if s.data_sets] or [Tolerance()]
    tolerance = Tolerance(
        min(t.rtol for t in stated) if rtol is None else rtol,
        min(t.atol for t in stated) if atol is None else atol,
    )
    notes: list[str] = []
    omissions: list[str] = []
    if ours.model and theirs.model and not filecmp.cmp(ours.model, theirs.model, shallow=False):
        notes.append("the two model files are not the same")
    groups = [group for group in _groups(ours, theirs, name, notes, omissions) if group]
    entries = [
        entry
        for group in groups
        for entry in with_masks(_compared(group, tolerance, rtol is None and atol is None))
    ]
    return Diff(
        str(a), str(b), tuple(entries), tolerance, tuple(dict.fromkeys(notes + omissions)), bool(omissions)
    )


def _groups(
    a: Operand, b: Operand, name: str | None, notes: list[str], omissions: list[str]
) -> Iterator[list[Entry]]:
    """The pairs, in groups within which values could have been swapped."""
    if name is not None and (len(a.values) == 1) == (len(b.values) == 1):
        raise InvalidValueError("a name is for pairing a lone value with one of several")
    if a.data_sets and b.data_sets:
        for ours, theirs in zip_longest(a.data_sets, b.data_sets, fillvalue=DataSet("", {}, {})):
            label = (ours.name or theirs.name) * (len(a.data_sets) + len(b.data_sets) > 2)
            yield _by_name(label, "input", ours.inputs, theirs.inputs, notes)
            yield _by_name(label, "output", ours.outputs, theirs.outputs, notes)
    elif a.values and b.values and (len(a.values) == 1) == (len(b.values) == 1):
        yield _by_name("", "value", a.values, b.values, notes if len(a.values) > 1 else [])
    elif b.data_sets or (len(a.values) == 1 and b.values):
        yield from _within(a, b, name, omissions)
    else:
        yield from ([replace(e, a=e.b, b=e.a) for e in group] for group in _within(b, a, name, omissions))


def _by_name(data_set: str, role: Role, a: Values, b: Values, notes: list[str]) -> list[Entry]:
    theirs = _respelt(b, a)
    # Files that hold no name go by input_0, input_1 and so on, which is not the graph's input.1.
    is_unnamed = any(list(side) == [f"{role}_{place}" for place in range(len(side))] for side in (a, b))
    if (
        a
        and len(a) == len(b)
        and a.keys() != theirs.keys()
        and a.keys().isdisjoint(b if is_unnamed else theirs)
    ):
        if not is_unnamed and (doubt := doubt_about_order(list(b), list(a), role, partly=False)):
            raise InvalidValueError(f"B's {doubt}: give the {role}s the same names on both sides")
        notes.append(f"the {role}s have other names, and were paired in order: {listed(a)} with {listed(b)}")
        theirs = dict(zip(a, b.values(), strict=True))
    return [Entry(data_set, role, name, a.get(name), theirs.get(name)) for name in a | theirs]


def _respelt(values: Values, known: Values) -> Values:
    """`values` under the known names from which theirs differ only in letter case and punctuation."""
    found = match(list(values), known)
    counts = Counter(found)
    return {
        new if new and counts[new] == 1 else old: values[old] for old, new in zip(values, found, strict=True)
    }


def _within(file: Operand, whole: Operand, name: str | None, omissions: list[str]) -> Iterator[list[Entry]]:
    """Pair the file's values, as side A, with their counterparts in a larger file or folder."""
    parts: dict[Role, Values] = {"value": whole.values}
    if whole.data_sets:
        first, *others = whole.data_sets
        parts = {"input": first.inputs, "output": first.outputs}
        if others:
            omissions.append(
                f"only {first.name} of {whole.path} was compared: give another's folder for that"
            )
    known = {key: data for values in parts.values() for key, data in values.items()}
    given, main = _respelt(file.values, known), next(iter(parts.values()))
    if len(given) == 1:
        ((own, data),) = given.items()
        given = {name or (own if own in known else _guess(data, main, known, file.path)): data}
    elif list(given) == [f"arr_{place}" for place in range(len(main))]:
        given = dict(zip(main, given.values(), strict=True))
    if strangers := [key for key in given if key not in known]:
        raise InvalidValueError(f"{whole.path}: has no value {strangers[0]!r}, only {listed(known)}")
    if left_out := [key for key in known if key not in given]:
        omissions.append(f"not compared, since {file.path} lacks them: {listed(left_out)}")
    for role, values in parts.items():
        yield [Entry("", role, k, given[k], data) for k, data in values.items() if k in given]


def _guess(data: ir.Data, inputs: Values, known: Values, path: Path) -> str:
    def alike(values: Values) -> list[str]:
        size = getattr(data, "size", None)
        return [name for name, other in values.items() if getattr(other, "size", None) == size]

    agreeing = [name for name in alike(known) if name not in inputs and not difference(data, known[name])]
    if len(found := agreeing[:1] or alike(inputs) or alike(known) or list(inputs)) != 1:
        raise InvalidValueError(f"{path}: cannot tell which it is, of {listed(found or known)}: give --name")
    return found[0]


def _compared(group: list[Entry], tolerance: Tolerance, whole_is_exact: bool) -> list[Entry]:
    def applied(a: ir.Data, b: ir.Data) -> Tolerance:
        return Tolerance(0, 0) if whole_is_exact and _holds_integers(a) and _holds_integers(b) else tolerance

    wrong = {
        e.name: (e.a, e.b, found)
        for e in group
        if e.a is not None and e.b is not None and (found := difference(e.a, e.b, applied(e.a, e.b)))
    }

    def equal(ours: str, theirs: str) -> tuple[Cause, ...] | None:
        a, b = wrong[ours][0], wrong[theirs][1]
        return None if difference(a, b, applied(a, b)) else ()

    def explained(ours: str, theirs: str) -> tuple[Cause, ...] | None:
        a, b = wrong[ours][0], wrong[theirs][1]
        if ours != theirs and equal(ours, theirs) is not None:
            return ()
        return explain_difference(a, b, applied(a, b), ours) or None

    causes = _swaps(list(wrong), equal)
    causes |= {name: explained(name, name) or () for name in wrong if name not in causes}
    if len(unexplained := [name for name in wrong if not causes[name]]) <= _MAX_SWAPPED:
        causes |= _swaps(unexplained, explained)
    return [
        replace(entry, difference=wrong[entry.name][2], causes=causes[entry.name])
        if entry.name in wrong
        else entry
        for entry in group
    ]


def _holds_integers(data: ir.Data) -> bool:
    """Whether it is ids, counts or times held as floats: whole, though its type has room for fractions."""
    if not isinstance(data, ir.Tensor) or data.dtype not in (ir.DataType.FLOAT, ir.DataType.DOUBLE):
        return False
    return is_whole(data.numpy()) and bool((np.abs(data.numpy()) < 1 / data.dtype.eps).all())


def _swaps(
    names: list[str], alike: Callable[[str, str], tuple[Cause, ...] | None]
) -> dict[str, tuple[Cause, ...]]:
    """Find values that were swapped with each other. One that merely equals another does not count."""
    partners: dict[str, tuple[str, tuple[Cause, ...]]] = {}
    free = list(names)
    for name in names:
        for other in free:
            if other != name and (causes := alike(name, other)) is not None:
                partners[name] = other, causes
                free.remove(other)
                break
    while loose := [name for name, (other, _) in partners.items() if other not in partners]:
        del partners[loose[0]]
    return {
        name: (Cause("swapped", f"swapped: A's {name!r} is B's {other!r}", {"with": other}), *causes)
        for name, (other, causes) in partners.items()
    }
