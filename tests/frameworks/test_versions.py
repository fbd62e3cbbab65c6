"""The versions that we declare are those that are tested, and private members are read in one place."""

import ast
import pickle
import re
import tomllib

import pytest
import sklearn
from publish import ROOT
from sklearn.impute import KNNImputer
from sklearn.preprocessing import StandardScaler

import bridge
from bridge.errors import SetupError
from bridge.frameworks.extras import OLDEST_SKLEARN
from bridge.frameworks.pickles import unpickled
from bridge.frameworks.private import private

UNPINNED = {
    "pyarrow": "its older builds need an older protobuf than onnx's build",
    "torch": "the suite `pytorch` has an environment of its own",
    "catboost": "the suite `libraries` has an environment of its own",
    "skops": "the suite `libraries` has an environment of its own",
    "distributed": "no test of the frameworks uses it",
}


def floors():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [needs for name, needs in project["optional-dependencies"].items() if name != "dev"]
    needs = {need for group in (project["dependencies"], *extras) for need in group if "[" not in need}
    return {tuple(need.split(">=")) for need in needs}


def test_the_floors_environment_pins_what_pyproject_allows():
    pins = re.findall(r"- ([\w-]+)=([\d.]+)", (ROOT / "environment-floors.yml").read_text("utf-8"))
    assert set(pins) == {("python", "3.11"), *(floor for floor in floors() if floor[0] not in UNPINNED)}
    assert ("scikit-learn", OLDEST_SKLEARN) in floors()


def private_names(tree):
    """The names with a leading underscore that a module imports or reads, by name too."""
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=name):
                names = [name]
            case ast.Import(names=aliases):
                names = [part for alias in aliases for part in alias.name.split(".")]
            case ast.ImportFrom(module=module, names=aliases):
                names = [*module.split("."), *(alias.name for alias in aliases)]
            case ast.Call(func=ast.Name(id="getattr" | "hasattr"), args=[_, ast.Constant(value=name), *_]):
                names = [name]
            case ast.Call(func=ast.Name(id="require" | "import_module"), args=[ast.Constant(value=name)]):
                names = name.split(".")
            case ast.Subscript(value=ast.Call(func=ast.Name(id="vars")), slice=ast.Constant(value=name)):
                names = [name]
            case _:
                names = []
        yield from (name for name in names if re.match("_[^_]", name))


def own_names(tree):
    """The methods and fields that a module defines."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.AnnAssign(target=ast.Name(id=name)):
                yield name
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                yield name


def strangers(source):
    tree = ast.parse(source)
    return set(private_names(tree)) - {*own_names(tree), "_asdict", "_fields"}  # A named tuple's are public.


def test_only_the_accessor_reads_a_private_member():
    files = (ROOT / "bridge" / "frameworks").rglob("*.py")
    assert {file.name: found for file in files if (found := strangers(file.read_text("utf-8")))} == {}


@pytest.mark.parametrize(
    "source",
    ["model._x", "from a._x import b", "from a import _x", "import a._x", "getattr(model, '_x', None)"],
)
def test_each_way_to_read_a_private_member_is_found(source):
    assert strangers(source) == {"_x"}


@pytest.mark.parametrize(
    ("owner", "words"),
    [
        (StandardScaler(), "StandardScaler has no _gone.part"),
        (type("Mine", (StandardScaler,), {})(), "Mine has no _gone.part"),
        ("sklearn.utils", "sklearn.utils has no _gone.part"),
        ("sklearn._gone", "sklearn._gone has no _gone.part"),
    ],
)
def test_a_missing_member_is_named_with_its_library_and_version(owner, words):
    with pytest.raises(SetupError, match=re.escape(f"{words} in scikit-learn {sklearn.__version__}")):
        private(owner, "_gone.part")
    assert private(owner, "_gone.part", None) is None


def test_an_export_that_needs_a_missing_member_writes_nothing(tmp_path, monkeypatch):
    rows = [[1.0, 2.0], [3.0, 5.0]]
    model = KNNImputer(n_neighbors=1).fit(rows)
    answer = model.transform(rows)
    del model._mask_fit_X
    monkeypatch.setattr(KNNImputer, "transform", lambda _, given: answer[[0] * len(given)])
    with pytest.raises(SetupError, match="KNNImputer has no _mask_fit_X in scikit-learn"):
        bridge.export(model, answer, tmp_path / "model.onnx")
    assert not (tmp_path / "model.onnx").exists()


@pytest.mark.parametrize(("version", "is_too_old"), [("1.4.2", True), ("1.5.dev0", False), ("1.40.0", False)])
def test_a_version_that_we_do_not_support_is_not_recommended_in_silence(tmp_path, version, is_too_old):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", version)
        (tmp_path / "model.pkl").write_bytes(pickle.dumps(StandardScaler()))
    remark = unpickled(tmp_path / "model.pkl")[1]
    assert remark.startswith(f"scikit-learn {version} saved it")
    assert ("supports 1.5 and later" in remark) == is_too_old
