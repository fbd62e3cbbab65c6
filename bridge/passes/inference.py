"""onnx's own checker and shape inference, on a copy of the model that lacks the large tensors' bytes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import EncodeError

from bridge import ir
from bridge.errors import FormatError
from bridge.ir.scopes import held
from bridge.passes.scopes import defined_in, given_to, graphs_in, model_pass, nodes_of, roots
from bridge.serde.graph_writer import GraphWriter
from bridge.serde.native import call_onnx
from bridge.serde.tensors import TensorWriter
from bridge.serde.types import read_type
from bridge.serde.wire import writing

_SMALL = 1024
_SMALL_INDEX_LIST = 2**20
# onnx's inference of these follows a null pointer if their input gets no type, as after a custom operator.
# Such a model may be valid, so it is worth avoiding the crash that would have it refused.
_NEED_A_TYPE = {"DictVectorizer", "LabelEncoder", "RegexFullMatch"}


def _is_large(tensor: ir.Tensor) -> bool:
    # Inference reads the values of shapes, axes and split sizes, and the last can be many.
    is_index_list = tensor.dtype in (ir.DataType.INT64, ir.DataType.INT32) and len(tensor.shape) <= 1
    limit = _SMALL_INDEX_LIST if is_index_list else _SMALL
    return tensor.size > limit or tensor.nbytes > limit


def _stored_dtype(tensor: ir.Tensor) -> int:
    """The element type as the file gave it: one that reads UNDEFINED is among the fields kept as bytes."""
    return tensor.dtype or onnx.TensorProto.FromString(getattr(tensor, "extra", b"")).data_type


class _Outline(TensorWriter):
    """Writes only the type and shape of a large tensor, be it an initializer or an attribute."""

    def dense(self, proto: onnx.TensorProto, tensor: ir.Tensor, name: str | None = None) -> None:
        if not _is_large(tensor):
            return super().dense(proto, tensor, name)
        proto.name = name or tensor.name or ""
        proto.data_type = _stored_dtype(tensor)
        proto.dims.extend(tensor._dims)
        proto.data_location = onnx.TensorProto.EXTERNAL
        # To onnx, a location that starts with # is in memory, and no file is looked for.
        proto.external_data.add(key="location", value="#left-out")

    def sparse(self, proto: onnx.SparseTensorProto, sparse: ir.SparseTensor, name: str | None = None) -> None:
        if not (_is_large(sparse.values) or _is_large(sparse.indices)):
            return super().sparse(proto, sparse, name)
        # The checker reads indices, which ir.SparseTensor has checked already.
        values = ir.Tensor(np.empty(0, np.uint8), sparse.name)
        dims = [dim for dim in sparse.shape if isinstance(dim, int)]
        super().sparse(proto, ir.SparseTensor(values, np.empty(0, sparse.indices.dtype.numpy()), dims), name)
        proto.values.data_type = _stored_dtype(sparse.values)
        proto.values.ClearField("raw_data")


class _Writer(GraphWriter):
    """Notes the values that writing names. Most models have none, and are spared the search."""

    def __init__(self, model: ir.Model) -> None:
        super().__init__(_Outline())
        self._model = model
        self.unnamed: list[ir.Value] = []
        self._untyped: dict[ir.Graph | None, set[str]] = {}

    def _body(self, proto: Any, graph: ir.Graph, values: list[ir.Value], stated: set[ir.Value]) -> None:
        """Declares an empty type, which inference may still fill, where none at all would crash it."""
        super()._body(proto, graph, values, stated)
        for node in graph:
            if node.op_type in _NEED_A_TYPE:
                for value in node._inputs:
                    if value is not None and value.type is None and not value.is_initializer():
                        self._untyped.setdefault(value.graph, set()).add(self._name(value))
        for name in self._untyped.pop(graph, ()):
            proto.value_info.add(name=name).type.SetInParent()

    def _name(self, value: ir.Value) -> str:
        if value._name is None and not self.unnamed:
            graphs = graphs_in(roots(self._model))
            self.unnamed = [each for graph in graphs for each in defined_in(graph) if each._name is None]
        return super()._name(value)


@contextmanager
def _outline(model: ir.Model, failure: str) -> Iterator[bytes]:
    """The message for onnx, whose errors get `failure` in front. Names given here last until the end."""
    writer = _Writer(model)
    try:
        with writing():
            writer.model(proto := onnx.ModelProto(), model)
        try:
            yield proto.SerializeToString()
        except (FormatError, EncodeError) as error:
            raise FormatError(f"{failure}: {error}") from None
    finally:
        for value in writer.unnamed:
            value.name = None


@model_pass
def check(model: ir.Model, *, shapes: bool = True) -> bool:
    """Raise a FormatError if onnx's checker or, with `shapes`, its strict inference rejects the model.

    It never changes the model, and so returns False.
    """
    with _outline(model, "the model is not valid") as outline:
        call_onnx(onnx.checker.check_model, outline, full_check=shapes)
    return False


@model_pass
def infer_shapes(model: ir.Model, *, strict: bool = True) -> bool:
    """Set the type and shape of the values in the main graph and its subgraphs, through function calls too.

    A contradiction is a FormatError and changes nothing; with `strict=False` such a node is passed over.
    """
    with _outline(model, "shape inference failed") as outline:
        inferred = call_onnx(
            onnx.shape_inference.infer_shapes, outline, check_type=strict, strict_mode=strict, data_prop=True
        )
        values: list[ir.Value] = []
        types: list[ir.Type] = []
        _find_new_types(model.graph, inferred.graph, {}, values, types)
    for value, kind in zip(values, types, strict=True):
        value.type = kind
    return bool(values)


def _find_new_types(
    graph: ir.Graph,
    proto: onnx.GraphProto,
    known: dict[bytes, ir.Type | None],
    values: list[ir.Value],
    types: list[ir.Type],
) -> None:
    """Add each value whose type differs in `proto` to `values`, and that type to `types`."""
    found: dict[str | None, ir.Type] = {}
    for infos in (proto.value_info, proto.input, proto.output):
        for info in infos:
            if (encoded := info.type.SerializeToString()) not in known:
                known[encoded] = read_type(info.type)
            if (kind := known[encoded]) is not None:
                found[info.name] = kind

    def compare(candidates: Iterable[ir.Value]) -> None:
        for value in candidates:
            if (kind := found.get(value._name)) is not None and (value.type is None or kind != value.type):
                values.append(value)
                types.append(kind)

    compare(value for value in given_to(graph) if not value.is_initializer())
    for index, node in enumerate(nodes_of(graph)):
        compare(node._outputs)
        if node.attributes and held(node):
            stored: Any
            for attribute, stored in zip(node.attributes.values(), proto.node[index].attribute, strict=True):
                for inner, inner_proto in zip(attribute.graphs(), stored.graphs or [stored.g], strict=False):
                    _find_new_types(inner, inner_proto, known, values, types)
