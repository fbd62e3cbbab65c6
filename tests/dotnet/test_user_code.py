import gc
import pickle
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import bridge
from bridge import dotnet
from bridge.dotnet import locate
from bridge.dotnet.host import clr_type

pytestmark = pytest.mark.usefixtures("no_leak")
SIX = np.arange(6, dtype=np.float32)


def collect():
    gc.collect()
    clr_type("System.GC").Collect()
    clr_type("System.GC").WaitForPendingFinalizers()


def test_values_pass_both_ways_without_a_copy(theirs):
    ours = np.float32([1, 2])
    with dotnet.to_ort_value(ours) as value:
        theirs.Double(value.clr)
    assert ours.tolist() == [2, 4]
    taken = dotnet.from_ort_value(theirs.Value(), take=True).numpy()
    assert np.shares_memory(taken, dotnet.to_numpy(theirs.Numbers))
    assert not np.shares_memory(taken, dotnet.from_ort_value(theirs.Value()).numpy())


def test_a_detached_value_is_for_good(theirs):
    with dotnet.to_ort_value(np.ones(100_000, np.float32)) as value:
        theirs.Kept = value.detach()
    del value
    collect()
    assert theirs.Sum(theirs.Kept) == 100_000


def test_dotnet_memory_is_shared_and_stays_in_place(theirs):
    whole = dotnet.to_numpy(theirs.Numbers)
    forms = [theirs.Middle(), theirs.Frozen(), theirs.Dense(False), theirs.Dense(True)]
    arrays = [dotnet.to_numpy(form) for form in forms]
    collect()
    expected = [SIX[2:4], SIX, SIX.reshape(2, 3), SIX.reshape(2, 3, order="F")]
    assert [array.tolist() for array in arrays] == [array.tolist() for array in expected]
    assert all(np.shares_memory(array, whole) for array in arrays)
    assert [array.flags.writeable for array in arrays] == [True, False, True, True]


@pytest.mark.parametrize("form", ["array", "memory", "tensor"])
@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefd", ml_dtypes.bfloat16, str])
def test_every_element_type_goes_there_and_back(form, dtype):
    for given in (np.arange(6).reshape(3, 2).T.astype(dtype), np.zeros((0, 2)).astype(dtype)):
        back = dotnet.to_numpy(dotnet.to_clr_array(given, form))
        assert back.tolist() == (given.ravel() if form == "memory" else given).tolist()
        assert back.dtype == (object if dtype is str else dtype)


def test_a_library_finds_its_own_packages_and_sees_our_arrays(theirs):
    assert theirs.Json(dotnet.to_clr_array(np.int32([[1, 2], [3, 4]]))) == "[[1,2],[3,4]]"


def test_an_exception_arrives_with_its_message_and_stack(theirs):
    with pytest.raises(Exception, match=r"(?s)no such luck.*Theirs\.Code\.Fail") as caught:
        theirs.Fail()
    assert "no such luck" in str(pickle.loads(pickle.dumps(caught.value)))


def test_a_bare_value_can_be_fed(theirs):
    text = '<ir_version: 10, opset_import: ["": 21]> g (float[N] x) => (float[N] y) { y = Neg(x) }'
    with dotnet.InferenceSession(onnx.parser.parse_model(text)) as session, dotnet.to_ort_value(SIX) as value:
        assert session.run(None, {"x": value.clr})[0].tolist() == (-SIX).tolist()


def test_a_library_that_was_rebuilt_is_not_passed_off_as_loaded(tmp_path):
    library = tmp_path / "library.dll"
    library.write_bytes((locate.LIBRARY / "Google.Protobuf.dll").read_bytes())
    script = "import sys, os; from bridge import dotnet; path = sys.argv[1]; dotnet.load_assembly(path); "
    script += "os.remove(path); open(path, 'w').close(); dotnet.load_assembly(path)"
    done = subprocess.run([sys.executable, "-c", script, library], capture_output=True, text=True)
    assert "has changed since it was loaded" in done.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dotnet.to_numpy([1]), "expected a .NET array"),
        (lambda: dotnet.to_numpy(clr_type("System.Version")()), "got System.Version"),
        (lambda: dotnet.to_clr_array(np.complex64([1])), "complex64"),
        (lambda: dotnet.to_clr_array([1], "span"), "form is one of"),
        (lambda: dotnet.load_assembly(__file__), "cannot be loaded"),
        (lambda: dotnet.load_assembly("nowhere.dll"), "nowhere.dll: No such file"),
    ],
)
def test_what_cannot_cross_is_named(call, message):
    with pytest.raises(bridge.BridgeError, match=message):
        call()


def test_the_example_pipeline_tells_loud_from_quiet():
    script = Path(__file__).parents[2] / "examples/pipeline/run.py"
    rows = subprocess.check_output([sys.executable, script], text=True).splitlines()[1:]
    assert [row.split()[1:] for row in rows] == [["1", "3.0", "True"]]
