"""Reads one side of a diff from a file or folder. Values that do not fit their model are still read."""

from dataclasses import dataclass, field
from pathlib import Path

from bridge import ir, serde
from bridge.compare import Tolerance
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError
from bridge.files import accessing
from bridge.testdata.arrays import read_npy, read_npz, unstack
from bridge.testdata.binding import Side, sides
from bridge.testdata.case import DataSet
from bridge.testdata.layout import is_archive, read_layout, refuse_strays, value_files
from bridge.testdata.loose import readings
from bridge.testdata.reader import read_side
from bridge.testdata.settings import read_tolerance


@dataclass(frozen=True)
class Operand:
    """A folder has `data_sets`, and a file has `values`, which do not say if they are inputs or outputs."""

    path: Path
    data_sets: list[DataSet] = field(default_factory=list)
    values: dict[str, ir.Data] = field(default_factory=dict)
    model: Path | None = None
    tolerance: Tolerance | None = None


class _Unchecked(Side):
    def check(self, name: str, data: ir.Data) -> None:
        pass

    def complete(self, values: dict[str, ir.Data]) -> dict[str, ir.Data]:
        if self.role == "output" or not values.keys() >= set(self.positions) - self._optional():
            return values
        return super().complete(values)

    def _optional(self) -> set[str]:
        return {name for name, kind in self.types.items() if isinstance(kind, ir.OptionalType)}


def read_operand(path: Path) -> Operand:
    with accessing(path):
        path.stat()
    operand = _folder(path) if path.is_dir() else Operand(path, values=_file(path))
    if not operand.values and not any(each.inputs or each.outputs for each in operand.data_sets):
        raise FormatError(f"{path}: holds no values: expected arrays, or a case or data set folder")
    return operand


def _file(path: Path) -> dict[str, ir.Data]:
    try:
        match path.suffix.lower():
            case ".npy":
                return {path.stem: ir.tensor(read_npy(path))}
            case ".npz":
                return {name: ir.tensor(array) for name, array in read_npz(path).items()}
            case ".pb":
                data = (readings(path) or [serde.load_data(path)])[0]
                return {data.name or path.stem: data}
    except (InvalidTypeError, InvalidValueError) as error:
        raise FormatError(f"{path}: {error}") from None
    raise InvalidValueError(f"{path}: expected a .npy, .npz or .pb file, or a case or data set folder")


def _folder(path: Path) -> Operand:
    layout = read_layout(path)
    data_sets = layout.data_sets or [path]
    if layout.data_sets:
        refuse_strays(path, layout)
    if not layout.data_sets and layout.model is None:
        layout = read_layout(path.resolve().parent)
    model = layout.model if layout.data_sets else None
    both = [_Unchecked(s.role, s.types, s.positions) for s in sides(serde.load(model))] if model else None
    read = [DataSet(each.name, *_data_set(each, both)) for each in data_sets]
    return Operand(path, read, {}, model, read_tolerance(layout.settings) if layout.settings else None)


def _data_set(path: Path, both: list[_Unchecked] | None) -> tuple[dict[str, ir.Data], dict[str, ir.Data]]:
    if is_archive(path):
        if both is None:
            raise FormatError(f"{path}: cannot be read without its model: put model.onnx beside it")
        stacks = read_npz(path, ("inputs", "outputs")).values()
        inputs, outputs = (unstack(side, stack, path) for side, stack in zip(both, stacks, strict=True))
    elif both is None:
        inputs, outputs = map(_without_model, value_files(path))
    else:
        inputs, outputs = (read_side(*pair, path) for pair in zip(both, value_files(path), strict=True))
    return inputs, outputs


def _without_model(files: dict[int, Path]) -> dict[str, ir.Data]:
    values: dict[str, ir.Data] = {}
    for path in files.values():
        ((name, data),) = _file(path).items()
        if values.setdefault(name, data) is not data:
            raise FormatError(f"{path}: is named {name!r}, like an earlier file")
    return values
