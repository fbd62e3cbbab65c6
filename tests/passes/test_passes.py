import ml_dtypes
import numpy as np
import onnx
import pytest

from bridge import FormatError, InvalidTypeError, InvalidValueError, dotnet, ir, passes, serde

X = np.array([1, -2], np.float32)


def parse(text, ir_version=10):
    header = f'<ir_version: {ir_version}, opset_import: ["": 18, "l": 1]>'
    text = text.replace("def ", '<domain: "l", opset_import: ["": 18, "l": 1]> ')
    return serde.from_proto(onnx.parser.parse_model(header + text))


def ops(graph):
    return [node.op_type for node in graph.all_nodes()]


def run(model, **feeds):
    passes.check(model)
    with dotnet.InferenceSession(model) as session:
        return [output.tolist() for output in session.run(None, feeds)]


def with_weights(*tensors):
    weights = [ir.Value(f"w{i}", tensor.type, tensor) for i, tensor in enumerate(tensors)]
    nodes = [ir.node("Identity", [weight]) for weight in weights]
    for node, tensor in zip(nodes, tensors, strict=True):
        node.outputs[0].type = tensor.type
    graph = ir.Graph([], [n.outputs[0] for n in nodes], nodes=nodes, initializers=weights)
    return ir.Model(graph, opset_imports={"": 21})


@pytest.mark.parametrize("name", passes.__all__)
def test_a_proto_is_refused(name):
    with pytest.raises(InvalidTypeError, match=f"{name} takes an ir.Model"):
        getattr(passes, name)(onnx.ModelProto())


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (["ab", "c"], ["a", "bc"]),
        (["a"], ["a\0"]),
        ([0.0], [-0.0]),
        ([float("nan")], [1.0]),
        ([[1, 2]], [[1], [2]]),
        (np.zeros(2, np.int32), np.zeros(2, np.float32)),
        (np.array([1, 2, 3], ml_dtypes.int4), np.array([1, 2, 4], ml_dtypes.int4)),
    ],
)
def test_only_the_same_bytes_type_and_shape_are_merged(a, b):
    model = with_weights(*map(ir.tensor, (a, b, a, b)))
    assert passes.deduplicate_initializers(model)
    assert [node.inputs[0].name for node in model.graph] == ["w0", "w1", "w0", "w1"]
    assert list(model.graph.initializers) == ["w0", "w1"]


def test_a_hash_collision_merges_nothing(monkeypatch):
    monkeypatch.setattr("bridge.passes.content.Content.__hash__", lambda self: 0)
    assert not passes.deduplicate_initializers(with_weights(*map(ir.tensor, ([1], [2], ["a"], ["b"]))))


def test_the_size_limit_counts_elements():
    model = with_weights(ir.tensor([1, 2]), ir.tensor([1, 2]))
    assert not passes.deduplicate_initializers(model, size_limit=1)
    assert passes.deduplicate_initializers(model, size_limit=2)


def test_inputs_outputs_and_trained_weights_are_not_merged():
    model = with_weights(*(ir.tensor([1]) for _ in range(5)))
    weights = model.graph.initializers
    model.graph.inputs.append(weights["w0"])
    model.graph.outputs.append(weights["w3"])
    model.training_info.append(ir.TrainingInfo(update_binding={"w1": "new"}))
    passes.deduplicate_initializers(model)
    assert [node.inputs[0].name for node in model.graph] == ["w0", "w1", "w2", "w3", "w2"]


def test_unused_things_go_but_captured_and_positional_ones_stay():
    model = parse("""g (float[2] x, float[2] idle) => (float[2] y) <int64 n = {2}, float[1] spare = {1}> {
        a = Neg(x)  b = Abs(idle)  c = Add(b, spare)
        y = Loop(n, , x) <body = body (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
            on = Identity(go)  w = Add(v, a)  dead = Neg(c) }> }""")
    assert passes.remove_unused_nodes(model) and not passes.remove_unused_nodes(model)
    assert passes.remove_unused_initializers(model) and passes.remove_unused_inputs(model)
    assert ops(model.graph) == ["Neg", "Loop", "Identity", "Add"]
    assert list(model.graph.initializers) == ["n"]
    assert run(model, x=X) == [[-1, 2]]


def test_what_training_uses_stays():
    proto = serde.to_proto(parse("g (float x) => (float y) <float w = {1}> { y = Neg(x)  loss = Abs(x) }"))
    info = proto.training_info.add()
    info.algorithm.CopyFrom(onnx.parser.parse_graph("step () => (float new) { new = l.Step(loss) }"))
    info.update_binding.add(key="w", value="new")
    model = serde.from_proto(proto)
    for remove in (
        passes.remove_unused_nodes,
        passes.remove_unused_initializers,
        passes.remove_unused_opsets,
    ):
        assert not remove(model)


@pytest.mark.parametrize(("ir_version", "inputs"), [(3, ["x"]), (4, ["x", "w"])])
def test_an_initializer_is_a_default_only_from_ir_4(ir_version, inputs):
    model = parse("g (float x, float w) => (float y) <float w = {1}> { y = Neg(x) }", ir_version)
    passes.remove_unused_initializers(model)
    assert [value.name for value in model.graph.inputs] == inputs
    assert list(model.graph.initializers) == inputs[1:]


def test_functions_and_opsets_are_followed_through_calls():
    model = parse("""g (float x) => (float y) { y = l.F(x) }
        def F (a) => (b) { b = l.G(a) }
        def G (a) => (b) { b = ai.onnx.ml.Binarizer(a) }
        def H (a) => (b) { b = l.H(a) }""")
    model.opset_imports.update({"ai.onnx.ml": 1, "spare": 1})
    assert passes.remove_unused_functions(model) and passes.remove_unused_opsets(model)
    assert [function.name for function in model.functions.values()] == ["F", "G"]
    assert list(model.opset_imports) == ["", "l", "ai.onnx.ml"]


def test_identities_that_make_an_output_stay():
    model = parse("""g (float[2] x, bool c) => (float[2] a, float[2] b, float[2] d, float[2] e) {
        a = Identity(x)  t = Neg(x)  b = Identity(t)  d = Identity(t)  u = Identity(t)
        e = If(c) <then_branch = p () => (float[2] r) { r = Identity(u) },
                   else_branch = q () => (float[2] s) { v = Abs(u)  s = Identity(v) }> }""")
    assert passes.eliminate_identities(model)
    assert ops(model.graph) == ["Identity", "Neg", "Identity", "If", "Identity", "Abs"]
    assert [value.name for value in model.graph.outputs] == ["a", "b", "d", "e"]
    assert run(model, x=X, c=np.array(True)) == [[1, -2], [-1, 2], [-1, 2], [-1, 2]]


def test_a_subgraph_input_does_not_capture_a_replaced_value():
    model = parse("""g (float[2] x) => (float[2] y) <int64 n = {2}> { a = Identity(x)
        y = Loop(n, , x) <body = body (int64 i, bool go, float[2] x) => (bool on, float[2] w) {
            on = Identity(go)  w = Add(x, a) }> }""")
    assert passes.eliminate_identities(model)
    assert run(model, x=X) == [[3, -6]]


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        ("Neg(x)", "Neg(x)", True),
        ("l.Pure(x)", "l.Pure(x)", True),
        ("Elu <alpha = nan> (x)", "Elu <alpha = nan> (x)", True),
        ("Elu <alpha = 0.0> (x)", "Elu <alpha = -0.0> (x)", False),
        ("Constant <value = float {0.0}> ()", "Constant <value = float {-0.0}> ()", False),
        *((f"{op}(x)", f"{op}(x)", False) for op in ("RandomNormalLike", "Dropout", "l.Unknown", "l.Noise")),
    ],
)
def test_only_equal_and_deterministic_nodes_are_merged(first, second, merged):
    model = parse(f"""g (float x) => (float y) {{ a = {first}  b = {second}  y = Add(a, b) }}
        def Pure (a) => (b) {{ b = Neg(a) }}
        def Noise (a) => (b) {{ b = Bernoulli(a) }}""")
    assert passes.eliminate_common_subexpressions(model) == merged
    assert len(model.graph) == 3 - merged


def test_a_branch_reuses_outer_nodes_but_not_its_sibling():
    model = parse("""g (float[2] x, bool c) => (float[2] y) { n = Neg(x)
        y = If(c) <then_branch = p () => (float[2] r) { a = Neg(x)  b = Abs(x)  r = Add(a, b) },
                   else_branch = q () => (float[2] s) { d = Abs(x)  s = Sub(n, d) }> }""")
    assert passes.eliminate_common_subexpressions(model)
    assert ops(model.graph) == ["Neg", "If", "Abs", "Add", "Abs", "Sub"]
    assert run(model, x=X, c=np.array(False)) == [[-2, 0]]


@pytest.mark.parametrize("ir_version", [3, 10])
def test_constants_are_lifted(ir_version):
    text = "g (float[2] x) => (float[2] y) { k = Constant <value_floats = [2.0, 3.0]> ()  y = Mul(x, k) }"
    model = parse(text, ir_version)
    assert passes.lift_constants_to_initializers(model)
    assert ops(model.graph) == ["Mul"] and run(model, x=X) == [[2, -6]]


def test_a_function_gets_no_initializers():
    model = parse("""g (float x) => (float y) { y = l.F(x) }
        def F (a) => (b) { k = Constant <value_float = 2.0> ()  b = Mul(a, k) }""")
    assert not passes.lift_constants_to_initializers(model)


def test_inlining_fills_in_defaults_references_and_omitted_inputs():
    model = parse("""g (float[2] x) => (float[2] a, float[2] b, float[2] c, float[2] d, float[2] e) {
            a = l.Outer <slope = 2.0> (x)  b = l.Outer(x)  t = l.Leak(x)  c, d, e = l.Same(t) }
        def Outer <slope> (x) => (y) { y = l.Leak <alpha: float = @slope> (x) }
        def Leak <alpha: float = 0.5> (x, top) => (y) {
            t = LeakyRelu <alpha: float = @alpha> (x)  y = Clip(t, , top) }
        def Same (x) => (x, y, y) { y = Neg(x) }""")
    assert passes.inline_functions(model) and not model.functions
    assert run(model, x=X) == [[1, -4], [1, -1], [1, -1], [-1, 1], [-1, 1]]


def test_inlining_reaches_into_subgraphs():
    model = parse("""g (float[2] x, bool c) => (float[2] y) { t = l.Pick(x, c)  y = l.Pick(t, c) }
        def Pick (x, c) => (y) { y = If(c) <then_branch = p () => (float[2] t) { t = l.Twice(x) },
                                           else_branch = q () => (float[2] s) { s = Neg(x) }> }
        def Twice (x) => (y) { t = Identity(x)  y = Add(t, x) }""")
    assert passes.inline_functions(model)
    assert run(model, x=X, c=np.array(True)) == [[4, -8]]


def test_opsets_may_differ_only_where_the_operator_is_the_same():
    def model_with(op):
        model = parse(f"g (float[2] x) => (float[2] y) {{ y = l.F(x) }} def F (a) => (b) {{ b = {op}(a) }}")
        model.functions["l", "F", ""].opset_imports[""] = 13
        return model

    assert passes.inline_functions(model_with("Neg"))
    model = model_with("ReduceMax")
    before = serde.to_proto(model)
    with pytest.raises(InvalidValueError, match=r"ReduceMax.* 13.* 18"):
        passes.inline_functions(model)
    assert serde.to_proto(model) == before


def test_endless_inlining_is_refused():
    main = "g (float x) => (float y) { y = l.F0(x) } "
    with pytest.raises(InvalidValueError, match="calls itself"):
        passes.inline_functions(parse(main + "def F0 (a) => (b) { b = l.F0(a) }"))
    doubling = (f"def F{i} (a) => (b) {{ t = l.F{i + 1}(a)  b = l.F{i + 1}(t) }}" for i in range(40))
    with pytest.raises(InvalidValueError, match="10,000,000"):
        passes.inline_functions(parse(main + " ".join(doubling)))


def test_names_become_unique_and_the_interface_keeps_its_own():
    model = parse("""g (float[2] x, bool c) => (float[2] y) { y_1 = Neg(x)
        y = If(c) <then_branch = p () => (float[2] y) { y = Neg(y_1) },
                   else_branch = q () => (float[2] y) { y = Abs(y_1) }> }""")
    assert passes.make_names_unique(model) and not passes.make_names_unique(model)
    assert [node.outputs[0].name for node in model.graph.all_nodes()] == ["y_1", "y", "y_2", "y_3"]
    assert [node.name for node in model.graph.all_nodes()] == ["Neg", "If", "Neg_1", "Abs"]


def test_no_metadata_is_left():
    proto = serde.to_proto(parse("g (float x) => (float y) <float w = {1}> { y = Elu <alpha = 1.0> (x) }"))
    graph, node = proto.graph, proto.graph.node[0]
    for message in (proto, graph, node, graph.input[0], graph.output[0], graph.initializer[0]):
        message.doc_string = "secret"
        message.metadata_props.add(key="secret", value="secret")
    node.attribute[0].doc_string = "secret"
    model = serde.from_proto(proto)
    assert passes.clear_metadata(model)
    assert b"secret" not in serde.to_proto(model).SerializeToString()


def test_inference_reads_small_weights_and_never_large_ones():
    def unread():
        raise AssertionError("a large weight was read")

    model = parse("""g () => (float[?,?] y, string[?] t) <float w = {0}, string s = {""},
        int64[2] to = {4, -1}> { a = Neg(w)  y = Reshape(a, to)  t = Identity(s) }""")
    model.graph.initializers["w"].const_value = ir.Tensor.from_bytes(unread, "float32", [2**30])
    model.graph.initializers["s"].const_value = ir.tensor(["word"] * 2000)
    assert passes.infer_shapes(model) and not passes.infer_shapes(model)
    assert [value.shape for value in model.graph.outputs] == [(4, 2**28), (2000,)]
    assert passes.check(model) is False


def test_a_large_sparse_initializer_passes_the_check():
    model = parse("g (float x) => (float y) { y = Neg(x) }")
    sparse = ir.SparseTensor(np.ones(2000, np.float32), np.arange(2000), [4000])
    model.graph.register_initializer(ir.Value("w", sparse.type, sparse))
    assert passes.check(model) is False


@pytest.mark.parametrize("judge", [passes.check, passes.infer_shapes])
def test_a_failure_leaves_the_model_as_it_was(judge):
    model = parse("g (float[2] x, float[3] z) => (float[2] y) { a = Neg(x)  y = Add(a, z) }")
    between = model.graph[0].outputs[0]
    between.name = None
    with pytest.raises(FormatError, match="Incompatible dimensions"):
        judge(model)
    assert between.name is None and between.type is None


def test_a_long_chain_hits_no_recursion_limit():
    steps = " ".join(f"v{i + 1} = {('Neg', 'Identity')[i % 2]}(v{i})" for i in reversed(range(3000)))
    model = parse(f"g (float v0) => (float v3000) {{ {steps} }}")
    assert passes.topological_sort(model) and passes.eliminate_identities(model)
    assert passes.infer_shapes(model) and len(model.graph) == 1500
    del model.graph.outputs[:]
    assert passes.remove_unused_nodes(model) and len(model.graph) == 0
