"""What `inspect` says of a path: a model, a .pb file, a data set or a case folder."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bridge import ir, serde, testdata
from bridge.errors import BridgeError, FormatError
from bridge.report.model_text import model_lines
from bridge.report.value_text import case_lines, value_lines
from bridge.testdata.layout import DATA_SET, is_archive, read_layout

_FLOATS = ir.DataType.FLOAT
_KINDS: tuple[ir.Type, ...] = (
    ir.TensorType(_FLOATS),
    ir.SparseTensorType(_FLOATS),
    ir.SequenceType(None),
    ir.OptionalType(None),
    ir.MapType(ir.DataType.INT64, None),
)


def describe(path: Path, full: bool = False) -> Iterator[str]:
    if is_archive(path) or (path.suffix.lower() == ".txt" and path.parent.name.lower().startswith(DATA_SET)):
        data_set = path.resolve() if is_archive(path) else path.resolve().parent
        return _data_set_lines(data_set, full)
    if not path.is_dir():
        return _pb_lines(path, full) if path.suffix.lower() == ".pb" else model_lines(serde.load(path))
    folder = path.resolve()
    if not folder.name.lower().startswith(DATA_SET) or read_layout(path).data_sets:
        return case_lines(testdata.load_case(path), full)
    return _data_set_lines(folder, full)


def _data_set_lines(folder: Path, full: bool) -> Iterator[str]:
    case = testdata.load_case(folder.parent)
    return case_lines(replace(case, data_sets=[s for s in case.data_sets if s.name == folder.name]), full)


def _pb_lines(path: Path, full: bool) -> Iterator[str]:
    """A .pb file does not say what it holds, so each kind is tried: first those of the case's model."""
    declared = _declared_types(path)
    readings = [
        data for kind, data in _readings(path, declared) if ir.conforms(data.type, kind, dims=False)
    ] or [data for _, data in _readings(path, list(_KINDS))]
    if not readings:
        with suppress(FormatError):
            yield from model_lines(serde.load(path))
            return
        serde.load_data(path)  # raises what is wrong with it as a tensor, the commonest kind
    data = readings[0]
    yield from value_lines(repr(data.name) if data.name else "unnamed", data, full)
    if others := sorted({str(other.type) for other in readings} - {str(data.type)}):
        yield f"note: a .pb file does not state its kind, and this one also reads as {' or '.join(others)}"


def _readings(path: Path, kinds: list[ir.Type]) -> Iterator[tuple[ir.Type, ir.Data]]:
    for kind in kinds:
        with suppress(FormatError):
            yield kind, serde.load_data(path, kind)


def _declared_types(path: Path) -> list[ir.Type]:
    """The container types of the model beside the file's data set, on the file's side."""
    data_set = path.resolve().parent
    if data_set.name.lower().startswith(DATA_SET):
        # The file is what was asked about: a broken model must not keep it from being shown.
        with suppress(BridgeError):
            if model := read_layout(data_set.parent).model:
                graph = serde.load(model).graph
                side = graph.inputs if path.name.lower().startswith("input") else graph.outputs
                containers = ir.SequenceType | ir.OptionalType | ir.MapType
                return list(dict.fromkeys(v.type for v in side if isinstance(v.type, containers)))
    return []
