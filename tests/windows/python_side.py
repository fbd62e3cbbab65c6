"""Tests that test_python.py runs on Windows' Python, which has neither onnx nor ml_dtypes here."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from bridge import dotnet
from bridge.dotnet import locate
from bridge.dotnet.host import clr_type
from bridge.errors import BridgeError

MODELS = Path(os.environ["MODELS"])
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905
TEXTS = ["", "größe", "年齢 😀", "a\r\nb"]


@pytest.fixture(autouse=True)
def no_leak():
    before = dotnet.live_handles()
    yield
    assert dotnet.live_handles() <= before


def test_dotnet_is_found_beside_python_and_starts_with_the_windows_libraries():
    assert sys.platform == "win32" and "DOTNET_ROOT" not in os.environ
    assert locate.dotnet_root() == Path(sys.prefix, "dotnet")
    assert clr_type("System.OperatingSystem").IsWindows()
    versions = dotnet.versions()
    assert versions["onnxruntime_native"] == versions["onnxruntime_managed"]
    print(versions)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_a_tensor_goes_to_dotnet_and_back(dtype, shape):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    with dotnet.to_ort_value(array) as value:
        assert tuple(value.clr.GetTensorTypeAndShape().Shape) == shape
        back = dotnet.from_ort_value(value.clr).numpy()
    np.testing.assert_array_equal(back, array, strict=True)


def test_dotnet_reads_our_strings():
    with dotnet.to_ort_value(np.array(TEXTS)) as value:
        assert list(value.clr.GetStringTensorAsArray()) == TEXTS


def test_an_array_of_dotnet_shares_its_memory_with_numpy():
    theirs = dotnet.to_clr_array(np.array([1, 2**40], np.int64))
    ours = dotnet.to_numpy(theirs)
    theirs[0], ours[1] = -5, ours[1] + 1
    assert list(theirs) == ours.tolist() == [-5, 2**40 + 1]


def test_sequences_and_maps_go_to_dotnet_and_back():
    with dotnet.to_ort_value([np.float32([1]), np.float32([2, 3])]) as value:
        assert value.clr.GetValueCount() == 2
        assert [item.numpy().tolist() for item in dotnet.from_ort_value(value)] == [[1], [2, 3]]
    with dotnet.to_ort_value({"größe": np.float32(1.5)}) as value:
        back = dotnet.from_ort_value(value)
        assert back.keys.string_data() == ["größe".encode()]
        assert back.values.numpy().tolist() == [1.5]


@pytest.mark.parametrize("form", [Path, Path.read_bytes])
def test_a_session_runs_numbers_and_strings(form, tmp_path):
    session = dotnet.InferenceSession(
        form(shutil.copyfile(MODELS / "mixed.onnx", tmp_path / "modèle 猫.onnx"))
    )
    for start in range(3):
        y, doubled = session.run(None, {"x": np.float32([start, -2]), "text": np.array(TEXTS)})
        assert y.tolist() == [-start, 2] and doubled.tolist() == [text * 2 for text in TEXTS]
    with pytest.raises(BridgeError, match="float32"):
        session.run(None, {"x": np.float64([1]), "text": np.array(TEXTS)})


def test_a_model_with_external_weights_opens_at_a_long_path(tmp_path):
    folder = shutil.copytree(MODELS / "external", Path(str(tmp_path / "long").ljust(240, "g")))
    (y,) = dotnet.InferenceSession(folder / "model.onnx").run(None, {"x": np.ones(4096, np.float32)})
    assert y.tolist() == list(range(1, 4097))
