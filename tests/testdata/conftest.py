import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper


@pytest.fixture
def write_case(tmp_path):
    """Write a case with onnx alone. `files` maps a file's stem to a message, bytes, or (name, values)."""

    def infos(values):
        types = values if isinstance(values, dict) else dict.fromkeys(values)
        default = helper.make_tensor_type_proto(TensorProto.FLOAT, [1])
        return [helper.make_value_info(name, types[name] or default) for name in values]

    def write(files, inputs="x", outputs="y", initializers="", folder="case"):
        stored = [numpy_helper.from_array(np.ones(1, np.float32), name) for name in initializers]
        model = helper.make_model(helper.make_graph([], "graph", infos(inputs), infos(outputs), stored))
        root = tmp_path / folder
        (root / "test_data_set_0").mkdir(parents=True)
        (root / "model.onnx").write_bytes(model.SerializeToString())
        for stem, content in files.items():
            if isinstance(content, tuple):
                content = numpy_helper.from_array(np.array(content[1], np.float32), content[0])
            encoded = content if isinstance(content, bytes) else content.SerializeToString()
            (root / "test_data_set_0" / f"{stem}.pb").write_bytes(encoded)
        return root

    return write


@pytest.fixture
def folder(write_case):
    return write_case({"input_0": ("x", [1]), "output_0": ("y", [2])})


@pytest.fixture
def contents():
    """Everything below a folder, hidden entries too: a file's bytes, or None for a folder."""
    return lambda root: {
        path.relative_to(root).as_posix(): path.read_bytes() if path.is_file() else None
        for path in root.rglob("*")
    }
