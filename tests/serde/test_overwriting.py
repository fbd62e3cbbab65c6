import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import bridge
from bridge import ir, serde


def model(**weights):
    values = [ir.val(name, const_value=np.full(300, fill, np.int32)) for name, fill in weights.items()]
    return ir.Model(ir.Graph(initializers=values))


def fills(path):
    return {name: v.const_value.numpy()[0] for name, v in bridge.load(path).graph.initializers.items()}


@pytest.mark.parametrize("failing", [None, 0, 1, 2, 3])
def test_the_pair_on_disk_fits_together_at_every_step(tmp_path, monkeypatch, failing):
    path, seen, replace = tmp_path / "m.onnx", [], os.replace
    bridge.save(model(a=1, b=2), path, external_data="d")

    def watched(source, target):
        seen.append(fills(path))
        if len(seen) - 1 == failing:
            raise PermissionError(13, "locked")
        replace(source, target)

    monkeypatch.setattr(os, "replace", watched)
    old, new = {"a": 1, "b": 2}, {"b": 3, "a": 4}
    if failing is None:
        bridge.save(model(**new), path, external_data="d")
    else:
        with pytest.raises(bridge.FileAccessError, match="locked"):
            bridge.save(model(**new), path, external_data="d")
    assert seen and all(state in (old, new) for state in seen)
    assert fills(path) == (new if failing in (None, 3) else old)
    assert len(os.listdir(tmp_path)) == (3 if failing == 3 else 2)


def test_data_that_was_never_read_is_not_overwritten(tmp_path):
    path = tmp_path / "m.onnx"
    bridge.save(model(a=1), path, external_data="d")
    unread = serde.from_proto(onnx.load(path, load_external_data=False))
    with pytest.raises(bridge.InvalidValueError, match="never read"):
        bridge.save(unread, path, external_data="d")
    assert fills(path) == {"a": 1}


def test_data_may_not_take_the_models_name_in_another_letter_case(tmp_path):
    with pytest.raises(bridge.InvalidValueError, match="the model's own file"):
        bridge.save(model(a=1), tmp_path / "m.onnx", external_data="M.onnx")


def test_tensors_in_every_place_go_outside_and_survive_overwriting(tmp_path):
    arrays = (numpy_helper.from_array(np.arange(200) + shift, f"t{shift}") for shift in range(99))

    def sparse():
        return helper.make_sparse_tensor(next(arrays), next(arrays), [999])

    def node(**more):
        return helper.make_node("Op", [], [], t=next(arrays), ts=[next(arrays)], s=sparse(), **more)

    def graph(*nodes):
        return helper.make_graph(nodes, "g", [], [], [next(arrays)], sparse_initializer=[sparse()])

    proto = helper.make_model(graph(node(g=graph(node()))))
    proto.functions.add(name="F", node=[node()], attribute_proto=[helper.make_attribute("d", next(arrays))])
    proto.training_info.add(algorithm=graph())
    path = tmp_path / "m.onnx"
    bridge.save(serde.from_proto(proto), path, external_data="d")
    loaded = bridge.load(path)
    bridge.save(loaded, path, external_data="d")
    assert (tmp_path / "d").stat().st_size == 22 * 1600
    assert serde.to_proto(loaded) == serde.to_proto(bridge.load(path)) == proto


def test_many_tensors_over_two_gib_are_refused_before_any_is_read(tmp_path):
    part = ir.Tensor.from_bytes(lambda: pytest.fail("the data was read"), np.uint8, [2**29])
    huge = ir.Model(ir.Graph(initializers=[ir.val(f"w{i}", const_value=part) for i in range(5)]))
    with pytest.raises(bridge.InvalidValueError, match=r"2,684,354,560 bytes.*external_data"):
        bridge.save(huge, tmp_path / "m.onnx")
    assert not os.listdir(tmp_path)


def test_a_data_file_rewritten_in_place_at_the_same_size_is_noticed(tmp_path):
    bridge.save(model(a=1), tmp_path / "m.onnx", external_data="d")
    loaded, before = bridge.load(tmp_path / "m.onnx"), (tmp_path / "d").stat()
    with open(tmp_path / "d", "r+b") as file:
        file.write(b"\7" * before.st_size)
    os.utime(tmp_path / "d", ns=(before.st_atime_ns, before.st_mtime_ns + 10**9))  # clocks tick coarsely
    with pytest.raises(bridge.FileAccessError, match="has changed"):
        loaded.graph.initializers["a"].const_value.numpy()
