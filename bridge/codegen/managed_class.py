"""What a class for the managed runtime needs: a table of plain values, and the kernels' sources."""

from bridge import ir
from bridge.codegen.api import Api
from bridge.codegen.csharp_types import element_type
from bridge.codegen.members import Member
from bridge.codegen.names import ClassName
from bridge.dotnet import locate
from bridge.errors import InvalidValueError, SetupError, UnsupportedError
from bridge.managed.lowering import ADVICE

_PREFIX = "OnnxBridge.Managed."
_USED_NAMES = {"ModelProgram", "OnnxBridge", "Port", "PredictInto", "Read", "RowCells", "RowProgram"}
_USED_NAMES |= {"RunAlone", "RunNext", "Write"}


def is_wanted(runtime: str) -> bool:
    if runtime not in ("onnxruntime", "managed"):
        raise InvalidValueError(f"the runtime is onnxruntime or managed, got {runtime!r}")
    return runtime == "managed"


def check(api: Api, name: ClassName) -> None:
    """Raise if there can be no such class."""
    if used := _USED_NAMES.intersection(str(name).split(".")):
        raise InvalidValueError(
            f"'{name}' cannot name the class: the generated code uses {min(used)} for something else"
        )
    if not api.is_table:
        raise UnsupportedError(
            "the managed runtime runs only tables, whose inputs are columns of values or of vectors, and "
            f"whose inputs and outputs all start with the axis that counts rows. {ADVICE}"
        )
    for member in (*api.inputs, *api.outputs):
        if "Float16" in member.item:
            raise UnsupportedError(
                f"{member.onnx_name!r} is {member.type}, which the managed runtime lacks. {ADVICE}"
            )


def kernel_sources() -> dict[str, str]:
    """The files from which the engine of the proof was compiled, by their names."""
    paths = sorted(locate.LIBRARY.glob(f"{_PREFIX}*.cs"))
    if not paths:
        raise SetupError(f"{locate.LIBRARY} lacks the kernels' sources. Reinstall onnx-dotnet-bridge.")
    return {path.name.removeprefix(_PREFIX): path.read_text("utf-8") for path in paths}


def _port_type(member: Member) -> str:
    """As the generated ModelFile spells it."""
    return member.type.dtype.name.lower() if isinstance(member.type, ir.TensorType) else "map of float"


def _cell_item(member: Member) -> str:
    return member.item if member.is_tensor else "float"


def _key_item(member: Member) -> str | None:
    assert isinstance(member.type, ir.SequenceType) and isinstance(member.type.elem_type, ir.MapType)
    return element_type(member.type.elem_type.key_type)


FILTERS = {"port_type": _port_type, "cell_item": _cell_item, "key_item": _key_item}
