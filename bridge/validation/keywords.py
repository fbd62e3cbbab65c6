"""The keywords of every `validate` and `export`, as type checkers, editors and `help` see them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from functools import wraps
from typing import ParamSpec, TypedDict, get_args

from bridge.errors import InvalidTypeError
from bridge.files import StrPath
from bridge.validation.choice import UsersExport
from bridge.validation.options import Options
from bridge.validation.results import Validation

P = ParamSpec("P")


class SharedKeywords(TypedDict, total=False):
    """Keywords of both `validate` and `export`:

    batch_size: The rows in one call. With 1, an export that is wrong only in batches is accepted.
    all_rows: Whether to run every row alone, even beyond the first 100,000.
    map: The field of the data that feeds a column, by name or by number.
    encoding: The encoding of a text file of data, such as utf-16 or cp1252.
    probe: By default, rows made from the model are checked too. True adds far extremes to them, and
        False leaves only the rows of the data.
    from_stage: The stage at which the export starts, by its number or name. The caller runs those before.
    rtol, atol: The tolerance for floats. By default it is 1e-4 and 1e-5, and never more than a thousandth
        of an output's spread. Giving either default, or more, lifts that limit.
    save_case: A folder for a test case that holds the Source's answers.
    ort_dir: A .NET build output folder, whose ONNX Runtime is used in place of ours.
    timeout: The seconds that an engine may take for one chunk of rows.
    executor: Takes the chunks of rows, in place of this process.
    on_rows: Is called with the number of rows in each chunk, once it has been checked.
    """

    batch_size: int
    all_rows: bool
    map: Mapping[str, str] | None
    encoding: str
    probe: bool | None
    from_stage: str | int | None
    rtol: float | None
    atol: float | None
    save_case: StrPath | None
    ort_dir: StrPath | None
    timeout: float
    executor: Executor | None
    on_rows: Callable[[int], object] | None


class ValidateKeywords(SharedKeywords, total=False):
    """Keywords of `validate`:

    columns: The outputs that are compared. By default, all that the data determines.
    """

    columns: Sequence[str] | None


class ExportKeywords(SharedKeywords, total=False):
    """Keywords of `export`:

    outputs: The columns that the file gives. By default they are the predictions.
    all_outputs: Whether the file gives, by default, every column that the data determines.
    opset: The opset of the file.
    plain_names: Whether outputs are named as their columns, where no input has the name.
    onnx: An export of your own, which is proven and written in place of a new one.
    """

    outputs: Sequence[str] | None
    all_outputs: bool
    opset: int | None
    plain_names: bool
    onnx: UsersExport | None


def spelled_out(function: Callable[P, Validation]) -> Callable[P, Validation]:
    """List the keywords of `**options: Unpack[...]` in the signature and the docstring, and refuse others."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    (keywords,) = get_args(rest.annotation)
    listed = [
        inspect.Parameter(name, rest.KEYWORD_ONLY, default=getattr(Options, name), annotation=kind)
        for name, kind in keywords.__annotations__.items()
    ]
    known = [parameter.name for parameter in (*listed, *own)]

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> Validation:
        if unknown := [name for name in kwargs if name not in known]:
            raise InvalidTypeError(f"there is no option {unknown[0]!r}, only {', '.join(known)}")
        return function(*args, **kwargs)

    vars(checked)["__signature__"] = signature.replace(parameters=[*own, *listed])
    checked.__doc__ = "\n\n".join(inspect.getdoc(part) or "" for part in (function, keywords, SharedKeywords))
    return checked
