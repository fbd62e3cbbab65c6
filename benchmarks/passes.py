"""How each pass scales: a chain of 100,000 nodes beside one of 10,000, with work all along it."""

import gc
import sys
import time
from dataclasses import replace

import onnx
from measure import Median, Ratio, show
from onnx import TensorProto, helper

from bridge import passes, serde
from bridge.serde.native import call_onnx

SMALL, LARGE, LIMIT, ROUNDS = 10_000, 100_000, 20, 3
ORDER = (
    "topological_sort",
    "check",
    "infer_shapes",
    "remove_unused_functions",
    "remove_unused_opsets",
    "make_names_unique",
    "clear_metadata",
    "inline_functions",
    "eliminate_identities",
    "lift_constants_to_initializers",
    "deduplicate_initializers",
    "eliminate_common_subexpressions",
    "remove_unused_nodes",
    "remove_unused_inputs",
    "remove_unused_initializers",
)


def chain(size: int) -> onnx.ModelProto:
    """Blocks of ten nodes, last first."""
    make, nodes, inputs = helper.make_node, [], ["x0"]
    for i in range(size // 10):
        inputs.append(f"idle{i}")
        nodes += [
            make("Constant", [], [f"k{i}"], value_floats=[1.0]),
            make("Constant", [], [f"spare{i}"], value_floats=[i + 2.0]),
            make("Identity", [f"x{i}"], [f"a{i}"]),
            make("Neg", [f"a{i}"], [f"b{i}"], doc_string="one"),
            make("Neg", [f"a{i}"], [f"c{i}"], doc_string="its twin"),
            make("Add", [f"b{i}", f"c{i}"], [f"d{i}"]),
            make("Add", [f"d{i}", f"idle{i}"], [f"dead{i}"]),
            make("Mul", [f"d{i}", f"k{i}"], [f"e{i}"]),
            make("F", [f"e{i}"], [f"f{i}"], domain="local"),
            make("Relu", [f"f{i}"], [f"x{i + 1}"]),
        ]
    *given, result = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in (*inputs, f"x{size // 10}")
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    function = helper.make_function("local", "F", ["a"], ["b"], [make("Abs", ["a"], ["b"])], opsets)
    graph = helper.make_graph(nodes[::-1], "chain", given, [result])
    return helper.make_model(graph, opset_imports=opsets, functions=[function], ir_version=10)


def cpu_time() -> float:
    """Ours, and that of the worker in which onnx's checker and inference run."""
    return call_onnx(time.process_time) + time.process_time()


def seconds(proto: onnx.ModelProto, copies: int) -> dict[str, float]:
    """The mean CPU time of each pass. With as many nodes in all, both sizes meet an equally cold cache."""
    gc.collect()
    models = [serde.from_proto(proto) for _ in range(copies)]
    times = {}
    for name in ORDER:
        start = cpu_time()
        for model in models:
            getattr(passes, name)(model)
        times[name] = (cpu_time() - start) / copies
    return times


def main() -> int:
    small, large = chain(SMALL), chain(LARGE)
    rounds = [(seconds(large, 1), seconds(small, LARGE // SMALL)) for _ in range(ROUNDS)]
    ratios = [
        Ratio(f"`{name}`", *(Median.of(r[size][name] for r in rounds) for size in (0, 1))) for name in ORDER
    ]
    worst = max(ratios, key=lambda ratio: ratio.value)
    ratios.append(replace(worst, work=f"The pass that scales worst, {worst.work}", limit=LIMIT))
    return show(ratios, "A tenth of the nodes", {"onnx": onnx.__version__})


if __name__ == "__main__":
    sys.exit(main())
