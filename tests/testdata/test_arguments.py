import numpy as np
import pytest

from bridge import ir, serde, testdata
from bridge.errors import FormatError, InvalidTypeError


@pytest.fixture
def saved(tmp_path):
    x, y = ir.val("x", np.float32, [1]), ir.val("y", np.float32, [1])
    model = ir.Model(ir.Graph([x], [y], nodes=[ir.node("Relu", [x], outputs=[y])]), opset_imports={"": 21})
    case = testdata.Case("relu", model, data_sets=[testdata.bind(model, [[-1]], [[0]])])
    testdata.save_case(case, tmp_path / "relu")
    return tmp_path / "relu"


def test_a_model_file_stands_for_its_folder(saved):
    case = testdata.load_case(saved / "model.onnx")
    assert (case.name, case.data_sets[0].inputs["x"].numpy().tolist()) == ("relu", [-1])


@pytest.mark.parametrize("key", ["rtol", "RTOL"])
def test_a_tolerance_given_twice_is_refused(saved, key):
    (saved / "data.json").write_text(f'{{"rtol": 0, "{key}": 100}}')
    with pytest.raises(FormatError, match=r"data\.json: gives rtol twice"):
        testdata.load_case(saved)


def test_arguments_of_a_wrong_type_are_named(saved):
    case = testdata.load_case(saved)
    for call, message in [
        (lambda: testdata.load_case(None), "path, got NoneType"),
        (lambda: testdata.find_cases([saved]), "path, got list"),
        (lambda: testdata.save_case(case, 3), "path, got int"),
        (lambda: testdata.save_case("out", case), "a Case and then a folder, got str"),
        (lambda: testdata.bind(serde.to_proto(case.model), [[1]], [[1]]), "ir.Model, got ModelProto"),
    ]:
        with pytest.raises(InvalidTypeError, match=message):
            call()
