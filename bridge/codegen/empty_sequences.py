"""Models of one node that give an empty sequence, which ONNX Runtime's C# API cannot make itself."""

import base64

import numpy as np

from bridge import ir, serde


def model_text(sequence: ir.SequenceType) -> str:
    """The model that gives an empty `sequence` from no inputs, in Base64."""
    member, weights = sequence.elem_type, []
    if isinstance(member, ir.MapType):
        result = ir.val("empty", type=ir.SequenceType(ir.MapType(member.key_type, ir.TensorType(np.float32))))
        weights.append(ir.val("none", const_value=ir.tensor(np.zeros((0, 1), np.float32))))
        labels = (
            {"classlabels_strings": ["a"]} if member.key_type.is_string() else {"classlabels_int64s": [0]}
        )
        node = ir.node("ZipMap", weights, labels, domain="ai.onnx.ml", outputs=[result])
    else:
        assert isinstance(member, ir.TensorType)
        result = ir.val("empty", type=ir.SequenceType(ir.TensorType(member.dtype)))
        node = ir.node("SequenceEmpty", [], {"dtype": int(member.dtype)}, outputs=[result])
    graph = ir.Graph([], [result], nodes=[node], initializers=weights, name="empty")
    model = ir.Model(graph, ir_version=8, opset_imports={"": 18, "ai.onnx.ml": 1})
    return base64.b64encode(serde.to_proto(model).SerializeToString()).decode()
