"""A .pb file on its own. It does not say what it holds, so each kind is tried."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from bridge import ir, serde
from bridge.errors import BridgeError, FormatError
from bridge.testdata.layout import DATA_SET, read_layout

_KINDS: tuple[ir.Type, ...] = (
    ir.TensorType(ir.DataType.FLOAT),
    ir.SparseTensorType(ir.DataType.FLOAT),
    ir.SequenceType(None),
    ir.OptionalType(None),
    ir.MapType(ir.DataType.INT64, None),
)


def readings(path: Path) -> list[ir.Data]:
    """What the file can be read as, the likeliest first: by the model of its case, if it is in one."""
    declared = _read_as(path, _declared_types(path))
    fitting = [data for kind, data in declared if ir.conforms(data.type, kind, dims=False)]
    return fitting or [data for _, data in _read_as(path, _KINDS)]


def _read_as(path: Path, kinds: Iterable[ir.Type]) -> Iterator[tuple[ir.Type, ir.Data]]:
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
