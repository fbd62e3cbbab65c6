"""The package's layers stay in order: a module imports only from its own layer and from those before it."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = """
    errors text names system_libraries file_names files folders worker
    ir bisection serde passes compare tables testdata dotnet backend engines
    conformance diffing tracing validation building managed mlnet frameworks codegen models report cli
    pytest_plugin __main__ __init__
""".split()  # noqa: SIM905
SOURCES = ["mlnet", "frameworks"]


def layers_used(source):
    """The layers that some code imports, in a function too, or names in a string for `import_module`."""
    names = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom():
                assert not node.level, "imports are absolute"
                names += [f"{node.module}.{alias.name}" for alias in node.names]
            case ast.Constant(value=str(text)) if re.fullmatch(r"bridge(\.\w+)+", text):
                names.append(text)
    return {name.split(".")[1] for name in names if name.startswith("bridge.")} - {"__version__"}


def modules_of(layer):
    return [*ROOT.glob(f"bridge/{layer}.py"), *ROOT.glob(f"bridge/{layer}/**/*.py")]


def test_every_way_to_import_is_seen():
    source = (
        "import bridge.a.x\ndef f():\n  from bridge import b\n  from bridge.c import y\n  g('bridge.d.z')"
    )
    assert layers_used(source) == {"a", "b", "c", "d"}


def test_every_module_belongs_to_a_layer():
    assert {path for layer in LAYERS for path in modules_of(layer)} == set(ROOT.glob("bridge/**/*.py"))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_no_later_layer(layer):
    allowed = set(LAYERS[: LAYERS.index(layer) + 1]) - ({"engines"} if layer in SOURCES else set())
    strays = {
        path.name: layers_used(path.read_text(encoding="utf-8")) - allowed for path in modules_of(layer)
    }
    assert {name: layers for name, layers in strays.items() if layers} == {}


def test_the_architecture_page_lists_the_packages_in_this_order():
    listed = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"), re.M)
    assert listed == [layer for layer in LAYERS if (ROOT / "bridge" / layer).is_dir()]
