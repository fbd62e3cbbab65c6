"""Every pass on the node cases of ONNX that .NET runs: the outputs stay the same, bit for bit."""

from collections import Counter

import onnx
import pytest
from onnx import helper

from bridge import BridgeError, FormatError, dotnet, ir, passes, serde, testdata
from bridge.conformance import collect

PIPELINE = [
    passes.topological_sort,
    passes.remove_unused_functions,
    passes.inline_functions,
    passes.eliminate_identities,
    passes.lift_constants_to_initializers,
    passes.deduplicate_initializers,
    passes.eliminate_common_subexpressions,
    passes.remove_unused_nodes,
    passes.remove_unused_initializers,
    passes.remove_unused_inputs,
    passes.remove_unused_opsets,
    passes.make_names_unique,
    passes.clear_metadata,
    passes.infer_shapes,
    passes.check,
]


def wrap_in_function(proto, feeds):
    graph = proto.graph
    if graph.initializer:
        return
    inputs, outputs = [v.name for v in graph.input], [v.name for v in graph.output]
    call = helper.make_node("Body", inputs, outputs, domain="local")
    if len(graph.node) == 1:
        for given in graph.node[0].attribute:
            if given.type != given.GRAPH:
                call.attribute.append(given)
                given.CopyFrom(
                    onnx.AttributeProto(name=given.name, type=given.type, ref_attr_name=given.name)
                )
    names = [given.name for given in call.attribute]
    for name in ("Body", "Spare"):
        proto.functions.append(
            helper.make_function("local", name, inputs, outputs, graph.node, proto.opset_import, names)
        )
    del graph.node[:], graph.value_info[:]
    graph.node.append(call)
    proto.opset_import.add(domain="local", version=1)
    proto.ir_version = max(proto.ir_version, 8)


def add_identities_out_of_order(proto, feeds):
    graph = proto.graph
    for output in graph.output:
        if output.type.HasField("tensor_type") and output.type.tensor_type.elem_type <= 13:
            graph.node.insert(0, helper.make_node("Identity", [output.name], [f"{output.name}'"]))
            graph.node.insert(0, helper.make_node("Identity", [f"{output.name}'"], [f"{output.name}''"]))
            output.name += "''"
    graph.doc_string = "to be cleared"


def compute_twice(proto, feeds):
    """A node that is needed comes after its unused twin, which it is then merged into."""
    twin = onnx.NodeProto()
    twin.CopyFrom(proto.graph.node[-1])
    twin.output[:] = [name and f"{name}'" for name in twin.output]
    proto.graph.node.insert(len(proto.graph.node) - 1, twin)
    proto.graph.node.append(helper.make_node("Constant", [], ["dead"], value=serde.to_proto(ir.tensor(0.5))))
    proto.graph.node.append(helper.make_node("Neg", ["dead"], ["dead'"]))


def feed_from_copies(proto, feeds):
    """The inputs become initializers, each after an unused copy. One input stays, with nothing to feed."""
    graph = proto.graph
    proto.ir_version = max(proto.ir_version, 4)
    for value in list(graph.input):
        if isinstance(feeds.get(value.name), ir.Tensor) and value.type.HasField("tensor_type"):
            for name in (f"{value.name}'", value.name):
                graph.initializer.append(serde.to_proto(feeds[value.name]))
                graph.initializer[-1].name = name
            graph.input.remove(value)
    graph.initializer.append(helper.make_tensor("spare", onnx.TensorProto.FLOAT, [1, 1, 1, 1, 1, 1], [7]))
    graph.input.append(helper.make_tensor_value_info("idle", onnx.TensorProto.FLOAT, [1]))
    feeds["idle"] = ir.tensor([1.0])


WORK = [wrap_in_function, add_identities_out_of_order, compute_twice, feed_from_copies]


def outputs_of(encoded, feeds, names):
    options = dotnet.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Or the runtime's own passes would stand between ours and the result.
    options.graph_optimization_level = dotnet.GraphOptimizationLevel.ORT_DISABLE_ALL
    with dotnet.InferenceSession(encoded, options) as session:
        results = session.run_data(None, {name: data for name, data in feeds.items() if name in names})
        messages = [serde.to_proto(data).SerializeToString() for data in results]
        return list(zip([output.name for output in session.get_outputs()], messages, strict=True))


@pytest.mark.parametrize("step", [5, pytest.param(1, marks=pytest.mark.slow(suite="onnx-suite"))])
def test_no_pass_changes_the_outputs_of_a_node_case(step):
    changes, proven = Counter(), 0
    with collect(suite="node") as cases:
        for index, folder in enumerate(cases[::step]):
            case = testdata.load_case(folder.path)
            proto, feeds = onnx.load(case.model_path), dict(case.data_sets[0].inputs)
            if any(n.op_type.startswith(("Random", "Bernoulli")) for n in proto.graph.node):
                continue  # They differ from run to run.
            # In training, the runtime's BatchNormalization writes into its inputs unless its running
            # statistics are graph outputs, so only a function around it keeps it repeatable.
            in_place = "batchnorm" in folder.name and "training" in folder.name
            (wrap_in_function if in_place else WORK[index % len(WORK)])(proto, feeds)
            try:
                expected = outputs_of(proto.SerializeToString(), feeds, {v.name for v in proto.graph.input})
            except BridgeError:
                continue  # The runtime lacks the operator; the count below bounds these.
            model = serde.from_proto(proto)
            before = serde.to_proto(model).SerializeToString()
            for run in PIPELINE:
                try:
                    changed = run(model)
                except FormatError:
                    # onnx's own strict inference rejects a few cases, such as test_mvn; so must ours.
                    assert run in (passes.infer_shapes, passes.check)
                    with pytest.raises(onnx.shape_inference.InferenceError):
                        onnx.checker.check_model(before, full_check=True)
                    changed = False
                after = serde.to_proto(model).SerializeToString()
                assert changed == (after != before), (folder.name, run.__name__)
                if changed:
                    names = {value.name for value in model.graph.inputs}
                    assert outputs_of(after, feeds, names) == expected, (folder.name, run.__name__)
                    changes[run.__name__] += 1
                    before = after
            proven += 1
    assert proven >= 1650 // step
    idle = {"check", "remove_zipmap"}  # no node case has a ZipMap
    assert {name for name, count in changes.items() if count >= 100 // step} == set(passes.__all__) - idle
