"""What the engines need of a case. One worker reads it, and the others get it as bytes, which is quicker."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bridge import ir, testdata
from bridge.compare import Tolerance
from bridge.conformance.gaps import unchecked
from bridge.engines.sessions import OutputTypes, output_types

_MAX_SHARED_BYTES = 2**20


@dataclass(frozen=True)
class PreparedCase:
    """A case without its graph. `operators`, `dtypes` and `unchecked` are as in a Result."""

    model_path: Path
    output_types: OutputTypes
    data_sets: list[testdata.DataSet]
    tolerance: Tolerance
    operators: tuple[str, ...]
    dtypes: tuple[tuple[str, ...], ...]
    unchecked: tuple[str, ...]

    @classmethod
    def read(cls, folder: Path) -> "PreparedCase":
        case = testdata.load_case(folder)
        assert case.model_path is not None
        nodes, first = case.model.graph.all_nodes(), case.data_sets[0]
        return cls(
            case.model_path,
            output_types(case.model),
            [testdata.DataSet(each.name, each.inputs, each.outputs) for each in case.data_sets],
            case.tolerance,
            tuple(sorted({".".join(filter(None, (node.domain, node.op_type))) for node in nodes})),
            (_dtypes(first.inputs.values()), _dtypes(first.outputs.values())),
            tuple(unchecked(case)),
        )

    def pickled(self) -> bytes | None:
        """None for a large case, which each engine reads for itself so that a batch holds little memory."""
        values = (data for each in self.data_sets for data in (*each.inputs.values(), *each.outputs.values()))
        if sum(getattr(data, "nbytes", 0) for data in values) > _MAX_SHARED_BYTES:
            return None
        content = pickle.dumps(self, pickle.HIGHEST_PROTOCOL)
        return content if len(content) <= _MAX_SHARED_BYTES else None


def _dtypes(values: Iterable[ir.Data]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(dtype) for data in values if (dtype := _dtype(data.type)) is not None))


def _dtype(kind: ir.Type | None) -> ir.DataType | None:
    match kind:
        case ir.TensorType() | ir.SparseTensorType():
            return kind.dtype
        case ir.SequenceType() | ir.OptionalType():
            return _dtype(kind.elem_type)
        case ir.MapType():
            return _dtype(kind.value_type)
    return None
