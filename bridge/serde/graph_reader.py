"""Protos to models, functions, graphs and nodes.

The loop over nodes is the hot path of loading, so it fills slots directly: a message cannot hold the
mistakes that the constructors guard against.
"""

import sys
from collections.abc import Iterable
from typing import Any

import onnx
from google.protobuf.unknown_fields import UnknownFieldSet

from bridge import ir
from bridge.errors import FormatError
from bridge.ir import Node, Value
from bridge.ir.annotated import Annotated
from bridge.ir.graphs import Restatement
from bridge.serde.attributes import PLAIN_TYPES, read_attribute
from bridge.serde.external import Folder
from bridge.serde.tensors import read_sparse, read_tensor
from bridge.serde.types import read_type
from bridge.serde.wire import Fields, check_nesting, read_entries, reading, utf8

Scope = dict[str, Value]

_NODE = onnx.NodeProto.DESCRIPTOR.fields_by_name
_INPUT, _OUTPUT, _NAME, _OP_TYPE, _ATTRIBUTE, _DOMAIN = (
    _NODE[name] for name in ("input", "output", "name", "op_type", "attribute", "domain")
)
_EMPTY_DOMAIN = onnx.NodeProto(domain="").SerializeToString()


def _annotate(target: Annotated, fields: Fields) -> None:
    """Take the doc string and metadata, and keep all that is still left. So this comes last."""
    target.doc_string = fields.text("doc_string")
    if props := fields.take("metadata_props"):
        target.metadata_props = read_entries(props)
    target.extra = fields.rest()


def _opsets(fields: Fields) -> dict[str, int]:
    return read_entries(fields.take("opset_import", ()), "domain", "version")


def _same_statement(a: Value, b: Value) -> bool:
    return (a._stated, a.doc_string, a._metadata, a.extra) == (b._stated, b.doc_string, b._metadata, b.extra)


def _adopt_statement(value: Value, stated: Value) -> None:
    value.doc_string, value._metadata, value.extra = stated.doc_string, stated._metadata, stated.extra
    value._stated = stated._stated
    if stated.type is not None:
        value.type = stated.type
    elif value.type is not None:
        value._stated = (value.type, stated._stated and stated._stated[1])


class GraphReader:
    """Reads one message and all below it. Equal types and plain attributes are read once, and shared."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._types: dict[bytes, tuple[ir.Type | None, bytes]] = {}
        self._attributes: dict[bytes, ir.Attr] = {}

    def model(self, proto: onnx.ModelProto) -> ir.Model:
        fields = Fields(proto)
        if "graph" not in fields.left:
            raise FormatError("not an ONNX model: it has no graph")
        model = ir.Model(
            ir.Graph(),
            ir_version=fields.take("ir_version", 0),
            producer_name=fields.text("producer_name"),
            producer_version=fields.text("producer_version"),
            domain=fields.text("domain"),
            model_version=fields.take("model_version"),
        )
        scope: Scope = {}
        model.graph = self.graph(fields.take("graph"), (), scope)
        model.graph.opset_imports = _opsets(fields)
        for function in map(self.function, fields.take("functions", ())):
            if model.functions.setdefault(function.identifier(), function) is not function:
                raise FormatError(f"function {function.name!r} of {function.domain!r} is defined twice")
        model.training_info = [self.training(info, (scope,)) for info in fields.take("training_info", ())]
        _annotate(model, fields)
        return model

    def training(self, proto: onnx.TrainingInfoProto, outer: tuple[Scope, ...] = ()) -> ir.TrainingInfo:
        fields = Fields(proto)
        first, step = fields.take("initialization"), fields.take("algorithm")
        return ir.TrainingInfo(
            None if first is None else self.graph(first),
            None if step is None else self.graph(step, outer),
            read_entries(fields.take("initialization_binding", ())),
            read_entries(fields.take("update_binding", ())),
            fields.rest(),
        )

    def function(self, proto: onnx.FunctionProto) -> ir.Function:
        fields = Fields(proto)
        name = fields.word("name")
        graph = ir.Graph([Value(utf8(text)) for text in fields.take("input", ())], name=name)
        scope = {value.name or "": value for value in graph.inputs}
        with reading(f"function {name!r}"):
            self._nodes(graph, fields.take("node", ()), scope, ())
            graph.outputs.extend(_find(utf8(text), scope, ()) for text in fields.take("output", ()))
            self._value_info(graph, fields.take("value_info", ()), scope, set())
            attributes = [
                ir.Attr(utf8(text), ir.AttributeType.UNDEFINED, None) for text in fields.take("attribute", ())
            ]
            attributes += map(self.attribute, fields.take("attribute_proto", ()))
        graph.opset_imports = _opsets(fields)
        domain, overload = fields.word("domain"), fields.word("overload")
        _annotate(graph, fields)
        return ir.Function(domain, name, overload, graph=graph, attributes=attributes)

    def graph(
        self, proto: onnx.GraphProto, outer: tuple[Scope, ...] = (), scope: Scope | None = None
    ) -> ir.Graph:
        """`outer` holds the values of the enclosing graphs, innermost first; `scope` gets this graph's."""
        check_nesting(len(outer), "subgraphs")
        fields = Fields(proto)
        graph = ir.Graph(map(self.value, fields.take("input", ())), name=fields.text("name"))
        scope = {} if scope is None else scope
        scope.update((value.name or "", value) for value in graph.inputs)
        for dense in fields.take("initializer", ()):
            _initialize(graph, scope, read_tensor(dense, self._folder, in_model=True))
        for sparse in fields.take("sparse_initializer", ()):
            _initialize(graph, scope, read_sparse(sparse, self._folder, in_model=True))
        self._nodes(graph, fields.take("node", ()), scope, outer)

        stated_already = set(graph.inputs)
        outputs = []
        for index, stated in enumerate(map(self.value, fields.take("output", ()))):
            name = stated.name or ""
            value = _find(name, scope, outer)
            if value not in stated_already and scope.get(name) is value:
                stated_already.add(value)
                _adopt_statement(value, stated)
            elif not _same_statement(value, stated):
                graph._restated_outputs[index] = Restatement(value, value.type, stated)
            outputs.append(value)
        graph.outputs.extend(outputs)
        self._value_info(graph, fields.take("value_info", ()), scope, stated_already)

        graph.quantization_annotations = list(
            map(read_annotation, fields.take("quantization_annotation", ()))
        )
        _annotate(graph, fields)
        return graph

    def value(self, proto: onnx.ValueInfoProto) -> Value:
        value = Value(utf8(proto.name))
        self._state(value, proto)
        return value

    def _state(self, value: Value, proto: onnx.ValueInfoProto) -> None:
        present = 1
        if proto.HasField("type"):
            present = 2
            encoded = proto.type.SerializeToString()
            stated = self._types.get(encoded)
            if stated is None:
                with reading(f"value {value.name!r}"):
                    stated = self._types[encoded] = read_type(proto.type), encoded
            value._stated = stated
            value.type = stated[0]
        if len(proto.ListFields()) != present or len(UnknownFieldSet(proto)) or not value._name:
            fields = Fields(proto)
            fields.take("name")
            fields.take("type")
            _annotate(value, fields)

    def _value_info(
        self, graph: ir.Graph, infos: Iterable[onnx.ValueInfoProto], scope: Scope, stated_already: set[Value]
    ) -> None:
        for info in infos:
            value = scope.get(info.name)
            if value is None:
                stray = self.value(info)
                graph._declared.append(Restatement(stray, stray.type, stray))
            elif value in stated_already:
                graph._declared.append(Restatement(value, value.type, self.value(info)))
            else:
                stated_already.add(value)
                graph._declared.append(value)
                if value._const_value is None:
                    self._state(value, info)
                else:
                    _adopt_statement(value, self.value(info))

    def node(self, proto: onnx.NodeProto) -> Node:
        graph = ir.Graph()
        self._nodes(graph, [proto], {}, ())
        node = graph[0]
        node._graph = node._link = None
        return node

    def attribute(self, proto: onnx.AttributeProto, outer: tuple[Scope, ...] = ()) -> ir.Attr:
        return read_attribute(proto, self._folder, lambda graph: self.graph(graph, outer))

    def _nodes(
        self, graph: ir.Graph, protos: Iterable[onnx.NodeProto], scope: Scope, outer: tuple[Scope, ...]
    ) -> None:
        # Values that are used before they are defined. Those never defined stay without a producer.
        awaited: Scope = {}
        # A subgraph may use a value that a later node defines, so these attributes are read last.
        postponed: list[tuple[Node, onnx.AttributeProto]] = []
        shared, insert, end = self._attributes, graph._nodes.insert, graph._nodes.root
        for proto in protos:
            node = Node.__new__(Node)
            node._graph = graph
            node._inputs = node._outputs = ()
            node.name = node.doc_string = node._metadata = None
            node.op_type = node.domain = node.overload = ""
            node.extra = b""
            node.attributes = attributes = {}
            unusual = len(UnknownFieldSet(proto)) > 0
            content: Any
            for field, content in proto.ListFields():
                if field is _INPUT:
                    inputs: list[Value | None] = []
                    for name in content[:]:
                        value = scope.get(name) if name else None
                        if value is None and name:
                            value = _find(utf8(name), scope, outer)
                            if name in scope:
                                awaited[name] = value
                        if value is not None:
                            if value._users is None:
                                value._users = node
                            else:
                                value._add_user(node)
                        inputs.append(value)
                    node._inputs = tuple(inputs)
                elif field is _OUTPUT:
                    outputs = []
                    for name in content[:]:
                        value = awaited.pop(name, None) if awaited else None
                        if value is None:
                            value = Value(name if type(name) is str else utf8(name))
                        value._producer = node
                        if name:
                            scope[name] = value
                        outputs.append(value)
                    node._outputs = tuple(outputs)
                elif field is _ATTRIBUTE:
                    for stored in content:
                        if stored.type in PLAIN_TYPES:
                            attribute = shared.get(stored.SerializeToString())
                            if attribute is None:
                                attribute = self.attribute(stored)
                                shared[attribute._encoded] = attribute
                        else:
                            attribute = ir.Attr(utf8(stored.name), ir.AttributeType.UNDEFINED, None)
                            postponed.append((node, stored))
                        if attribute.name in attributes:
                            raise FormatError(f"{_place(node)} has the attribute {attribute.name!r} twice")
                        attributes[attribute.name] = attribute
                elif type(content) is not str:
                    unusual = True
                elif field is _OP_TYPE:
                    node.op_type = sys.intern(content)
                elif field is _NAME:
                    node.name = content
                elif field is _DOMAIN:
                    node.domain = sys.intern(content)
                    node.extra = b"" if content else _EMPTY_DOMAIN
                else:
                    unusual = True
            if unusual:
                _finish_node(node, proto)
            insert(node, end)
        for node, stored in postponed:
            with reading(_place(node)):
                node.attributes[stored.name] = self.attribute(stored, (scope, *outer))


def _finish_node(node: Node, proto: onnx.NodeProto) -> None:
    fields = Fields(proto)
    for name in ("input", "output", "attribute"):
        fields.take(name)
    node.name = fields.text("name")
    node.op_type, node.domain, node.overload = map(fields.word, ("op_type", "domain", "overload"))
    _annotate(node, fields)


def _place(node: Node) -> str:
    return f"node {node.name or node.op_type!r}"


def _find(name: str, scope: Scope, outer: tuple[Scope, ...]) -> Value:
    """The value of this name in the nearest scope that has one, or else a new one in `scope`."""
    for values in (scope, *outer):
        if name in values:
            return values[name]
    return scope.setdefault(name, Value(name))


def _initialize(graph: ir.Graph, scope: Scope, constant: ir.Tensor | ir.SparseTensor) -> None:
    value = _find(constant.name or "", scope, ())
    if value.const_value is not None:
        raise FormatError(f"there are two initializers named {value.name!r}")
    value.const_value = constant
    if value.type is None:
        value.type = constant.type
        if value.is_graph_input():
            value._stated = (value.type, value._stated and value._stated[1])
    graph.register_initializer(value)


def read_annotation(proto: onnx.TensorAnnotation) -> ir.QuantizationAnnotation:
    fields = Fields(proto)
    parameters = read_entries(fields.take("quant_parameter_tensor_names", ()))
    return ir.QuantizationAnnotation(fields.word("tensor_name"), parameters, fields.rest())
