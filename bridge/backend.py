"""ONNX's backend interface on .NET ONNX Runtime: `onnx.backend.test.BackendTest(bridge.backend)`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from bridge import dotnet, ir, serde
from bridge.errors import InvalidValueError, UnsupportedError

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    """A prepared model. Its `session` is freed with it."""

    def __init__(self, session: dotnet.InferenceSession) -> None:
        self.session = session
        self._outputs = base.namedtupledict("Outputs", [arg.name for arg in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or name, for a dict, a list in the graph's order, or one array."""
        feed = _named(inputs, [arg.name for arg in self.session.get_inputs()])
        return self._outputs(*self.session.run(None, feed))


class Backend(base.Backend):
    """Runs in this process. A model that ONNX Runtime declines is not compatible."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.upper() in ("CPU", "CPU:0")

    @classmethod
    def is_compatible(cls, model: Any, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether ONNX Runtime takes the model on, which only loading it tells. Other faults are raised."""
        try:
            cls.prepare(model, device, **kwargs).session.close()
        except UnsupportedError:
            return False
        return True

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Load what `dotnet.InferenceSession` takes. Of `kwargs`, only `sess_options` is ours."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"the device {device!r} is not available: use CPU")
        return BackendRep(dotnet.InferenceSession(model, kwargs.get("sess_options")))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Run one node, at `opset_version` or else its newest. ONNX Runtime infers the outputs' types."""
        given = _named(inputs, [name for name in node.input if name])
        feed = {name: ir.to_data(value) for name, value in given.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [helper.make_value_info(name, serde.to_proto(data.type)) for name, data in feed.items()],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        opsets = [helper.make_opsetid(node.domain, kwargs.get("opset_version") or _newest_version(node))]
        ir_version = max(helper.find_min_ir_version_for(opsets, ignore_unknown=True), 8)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)
        return cls.run_model(model, feed, device, **kwargs)


def _newest_version(node: onnx.NodeProto) -> int:
    if onnx.defs.has(node.op_type, node.domain):
        return int(onnx.defs.get_schema(node.op_type, domain=node.domain).since_version)
    return 1


def _named(inputs: Any, names: list[str]) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise InvalidValueError(f"expected {len(names)} inputs ({', '.join(names)}), got {len(values)}")
    return dict(zip(names, values, strict=True))


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
