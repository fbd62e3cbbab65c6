"""Calls the user's function or PyTorch module on some rows, and takes its answer apart into arrays."""

import dataclasses
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from enum import Enum
from importlib.util import find_spec
from typing import Any

import numpy as np

from bridge.frameworks import parameters
from bridge.frameworks.extras import require
from bridge.ir.tensors import Array
from bridge.text import first_line
from bridge.validation.source import RefusedRowsError

Function = Callable[..., Any]

# Chunks of rows are checked on several threads, and the user's code may not expect that.
ONE_AT_A_TIME = threading.RLock()


class Form(Enum):
    """How a function takes its inputs."""

    POSITIONAL = "one argument for each input"
    KEYWORDS = "one keyword argument for each input"
    FRAME = "a DataFrame"
    RENAMED_FRAME = "a DataFrame with the names and the order of the graph's inputs"
    DICT = "a dict"
    LIST = "a list"


FRAMES = (Form.FRAME, Form.RENAMED_FRAME)


def torch_module(function: Function) -> Any:
    """The PyTorch module that `function` is, or is a method of, or else None."""
    torch = sys.modules.get("torch")
    owner = getattr(function, "__self__", function)
    return owner if torch and isinstance(owner, torch.nn.Module) else None


def forms(function: Function, names: Sequence[str], prefers_frame: bool) -> list[Form]:
    """The forms that the function may take the inputs `names` in, the likeliest first."""
    is_module = torch_module(function) is not None
    named = parameters.by_name(function, names) if len(names) > 1 else {}
    assigned = parameters.assign(function, names) if len(names) > 1 else {}
    is_in_order = not named or (len(named) < len(names) and assigned == parameters.in_order(function, names))
    arguments = Form.POSITIONAL if is_in_order else Form.KEYWORDS
    frame = [] if is_module or not find_spec("pandas") else [Form.FRAME, Form.RENAMED_FRAME][: len(names)]
    is_frame_first = prefers_frame and len(named) < len(names)
    likeliest = [*frame, arguments] if is_frame_first else [arguments, Form.DICT, *frame]
    return list(dict.fromkeys([*likeliest, Form.DICT, Form.KEYWORDS, *[Form.LIST] * (len(names) == 1)]))


def call(function: Function, form: Form, inputs: Mapping[str, Any]) -> list[tuple[str, Array]]:
    """Return each array of the answer, with its name or "". Raises RefusedRowsError if the function raises.

    For a form in `FRAMES`, the only input is the DataFrame.
    """
    module = torch_module(function)
    try:
        with ONE_AT_A_TIME, np.errstate(all="ignore"), nullcontext() if module is None else _serving(module):
            given = inputs if module is None else _tensors(module, inputs)
            return list(_arrays("", _answer(function, form, given)))
    except (Exception, SystemExit) as error:  # The user's code can raise anything.
        raise RefusedRowsError(first_line(error)) from None


def _answer(function: Function, form: Form, inputs: Mapping[str, Any]) -> Any:
    match form:
        case Form.POSITIONAL | Form.FRAME | Form.RENAMED_FRAME:
            return function(*inputs.values())
        case Form.KEYWORDS:
            return parameters.call_by_name(function, inputs)
        case Form.DICT:
            return function(dict(inputs))
        case Form.LIST:
            return function(*(array.tolist() for array in inputs.values()))


def frame(
    form: Form, inputs: Mapping[str, Array], fields: Mapping[str, Sequence[str]], blanks: Sequence[Any]
) -> Any:
    """The inputs as a DataFrame. `fields` has the data's own names for each input.

    `blanks` holds what the empty text stands for in each column. By default that is NaN, as in pandas.
    """
    pandas, columns = require("pandas"), dict[object, Any]()
    for name, array in inputs.items():
        matrix, own = array.reshape(len(array), -1), fields.get(name, ())
        if matrix.shape[1] == 1 and len(inputs) > 1 and (form is not Form.FRAME or not any(own)):
            own = [name]
        labels = own if len(own) == matrix.shape[1] and all(own) else range(matrix.shape[1])
        columns.update(zip(labels, matrix.T, strict=True))
    for place, (label, values) in enumerate(columns.items()):
        if values.dtype == object:
            texts = np.where(values == "", np.array(blanks[place] if blanks else np.nan, object), values)
            columns[label] = pandas.Series(texts, dtype=object if blanks else None)
    return pandas.DataFrame(columns)


@contextmanager
def _serving(module: Any) -> Iterator[None]:
    """Eval mode with no gradients. Each part gets its own mode back, since training may go on."""
    modes = [(part, part.training) for part in module.modules()]
    try:
        # A module from torch.export refuses eval(): its mode was fixed when it was exported.
        if "eval" not in vars(module):
            module.eval()
        with sys.modules["torch"].no_grad():
            yield
    finally:
        for part, training in modes:
            part.training = training


def _tensors(module: Any, inputs: Mapping[str, Array]) -> dict[str, Any]:
    device = next((parameter.device for parameter in module.parameters()), "cpu")
    return {name: sys.modules["torch"].from_numpy(array).to(device) for name, array in inputs.items()}


def _arrays(name: str, answer: Any) -> Iterator[tuple[str, Array]]:
    """Each is a copy, since a function may write its next answer over this one."""
    if dataclasses.is_dataclass(answer) and not isinstance(answer, Mapping):
        answer = {field.name: getattr(answer, field.name) for field in dataclasses.fields(answer)}
    if isinstance(answer, tuple) and hasattr(answer, "_asdict"):
        answer = answer._asdict()
    if isinstance(answer, Mapping):
        for key, part in answer.items():
            yield from _arrays(str(key), part)
    elif isinstance(answer, tuple) or (isinstance(answer, list) and _holds_outputs(answer)):
        for part in answer:
            yield from _arrays("", part)
    elif hasattr(answer, "detach"):
        yield name, from_tensor(answer)
    elif answer is not None:
        yield name, np.array(answer.toarray() if hasattr(answer, "toarray") else answer)


def from_tensor(tensor: Any) -> Array:
    """A copy of a PyTorch tensor. numpy has no bfloat16, so that becomes float32."""
    return np.array((tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).detach().cpu().numpy())


def _holds_outputs(answer: list[Any]) -> bool:
    """A list of arrays holds outputs, as a session's answer does. A list of plain values holds rows."""
    return all(getattr(part, "ndim", 0) for part in answer)
