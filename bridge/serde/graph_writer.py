"""Models, functions, graphs and nodes to protos. Each method fills a message that is in its place already."""

from typing import Any

import onnx

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.ir import Node, Value
from bridge.ir.annotated import Annotated
from bridge.serde.attributes import write_attribute
from bridge.serde.tensors import TensorWriter
from bridge.serde.types import write_type
from bridge.serde.wire import assign, check_nesting, write_entries


def _annotate(proto: Any, source: Annotated) -> None:
    """Comes first, so that the fields which the IR models win over those in `extra`."""
    if source.extra:
        proto.MergeFromString(source.extra)
    if source.doc_string is not None:
        proto.doc_string = source.doc_string
    if source._metadata:
        write_entries(proto.metadata_props, source._metadata)


def _has_statement(value: Value) -> bool:
    """Whether value_info would say anything that an initializer does not."""
    if value.doc_string or value._metadata or value.extra:
        return True
    constant = value._const_value
    if constant is not None and value.is_initializer() and value.type == constant.type:
        return False
    return value.type is not None


def write_value(proto: onnx.ValueInfoProto, value: Value, name: str | None = None) -> None:
    _annotate(proto, value)
    proto.name = name or value._name or ""
    stated = value._stated
    if stated is None or stated[0] is not value.type:
        write_type(proto.type, value.type)
    elif stated[1] is not None:
        proto.type.SetInParent()
        proto.type.MergeFromString(stated[1])


def write_annotation(proto: onnx.TensorAnnotation, annotation: ir.QuantizationAnnotation) -> None:
    proto.MergeFromString(annotation.extra)
    assign(proto, tensor_name=annotation.tensor_name or None)
    write_entries(proto.quant_parameter_tensor_names, annotation.parameters)


class GraphWriter:
    """Writes one object and all below it. Values that have no name yet are given one."""

    def __init__(self, tensors: TensorWriter) -> None:
        self._tensors = tensors
        self._open: list[ir.Graph] = []

    def model(self, proto: onnx.ModelProto, model: ir.Model) -> None:
        _annotate(proto, model)
        assign(
            proto,
            ir_version=model.ir_version or None,
            producer_name=model.producer_name,
            producer_version=model.producer_version,
            domain=model.domain,
            model_version=model.model_version,
        )
        write_entries(proto.opset_import, model.opset_imports, "domain", "version")
        self.graph(proto.graph, model.graph)
        for function in model.functions.values():
            self.function(proto.functions.add(), function)
        for info in model.training_info:
            self.training(proto.training_info.add(), info)

    def training(self, proto: onnx.TrainingInfoProto, info: ir.TrainingInfo) -> None:
        proto.MergeFromString(info.extra)
        if info.initialization is not None:
            self.graph(proto.initialization, info.initialization)
        if info.algorithm is not None:
            self.graph(proto.algorithm, info.algorithm)
        write_entries(proto.initialization_binding, info.initialization_binding)
        write_entries(proto.update_binding, info.update_binding)

    def function(self, proto: onnx.FunctionProto, function: ir.Function) -> None:
        graph = function.graph
        if graph.initializers:
            raise InvalidValueError(
                f"function {function.name!r} cannot have initializers: use Constant nodes"
            )
        _annotate(proto, graph)
        assign(proto, name=function.name or None, domain=function.domain or None)
        assign(proto, overload=function.overload or None)
        write_entries(proto.opset_import, graph.opset_imports, "domain", "version")
        for attribute in function.attributes.values():
            if attribute.value is None and not (attribute.is_ref() or attribute.extra):
                proto.attribute.append(attribute.name)
            else:
                self.attribute(proto.attribute_proto.add(), attribute)
        self._open.append(graph)
        proto.input.extend(map(self._name, graph.inputs))
        proto.output.extend(map(self._name, graph.outputs))
        self._body(proto, graph, list(graph.inputs), set())
        self._open.pop()

    def graph(self, proto: onnx.GraphProto, graph: ir.Graph) -> None:
        check_nesting(len(self._open), "subgraphs")
        self._open.append(graph)
        proto.SetInParent()
        _annotate(proto, graph)
        assign(proto, name=graph.name)
        for value in graph.inputs:
            write_value(proto.input.add(), value, self._name(value))
        for index, value in enumerate(graph.outputs):
            again = graph._restated_outputs.get(index)
            stated = again.stated if again and again.value is value and again.type is value.type else value
            write_value(proto.output.add(), stated, self._name(value))
        for name, value in graph.initializers.items():
            match value.const_value:
                case ir.Tensor() as dense:
                    self._tensors.dense(proto.initializer.add(), dense, name)
                case ir.SparseTensor() as sparse:
                    self._tensors.sparse(proto.sparse_initializer.add(), sparse, name)
                case other:
                    raise InvalidValueError(
                        f"initializer {name!r} needs an ir.Tensor as const_value, got {type(other).__name__}"
                    )
        self._body(proto, graph, list(graph.initializers.values()), {*graph.inputs, *graph.outputs})
        for annotation in graph.quantization_annotations:
            write_annotation(proto.quantization_annotation.add(), annotation)
        self._open.pop()

    def _body(self, proto: Any, graph: ir.Graph, values: list[Value], stated: set[Value]) -> None:
        """The nodes and value_info: what the source declared, in its order, and then what is new."""
        add, write = proto.node.add, self.node
        for node in graph:
            write(add, node)
            values += node._outputs
        add = proto.value_info.add
        for entry in graph._declared:
            if isinstance(entry, Value):
                if entry not in stated and (entry.graph is graph or entry._users) and entry._name:
                    stated.add(entry)
                    write_value(add(), entry)
            elif entry.value is entry.stated or (
                entry.value.graph is graph and entry.value.type is entry.type
            ):
                write_value(add(), entry.stated, entry.value._name)
        for value in values:
            if value not in stated and _has_statement(value) and value._name:
                write_value(add(), value)

    def node(self, make: Any, node: Node) -> Any:
        """`make` gives the new message, as a repeated field's `add` does."""
        proto = make(
            input=[(v._name or self._name(v)) if v is not None else "" for v in node._inputs],
            output=[v._name or self._name(v) for v in node._outputs],
        )
        if node.extra or node.doc_string is not None or node._metadata:
            _annotate(proto, node)
        if node.op_type:
            proto.op_type = node.op_type
        if node.name is not None:
            proto.name = node.name
        if node.domain:
            proto.domain = node.domain
        if node.overload:
            proto.overload = node.overload
        if node.attributes:
            add = proto.attribute.add
            for attribute in node.attributes.values():
                if attribute._encoded:
                    add().MergeFromString(attribute._encoded)
                else:
                    self.attribute(add(), attribute)
        return proto

    def attribute(self, proto: onnx.AttributeProto, attribute: ir.Attr) -> None:
        write_attribute(proto, attribute, self._tensors, self.graph)

    def _name(self, value: Value) -> str:
        if value.name is None and self._open:
            self._open[0].name_values()
        if value.name is None:
            raise InvalidValueError("a value has no name: name it, or write the graph that it is in")
        return value.name
