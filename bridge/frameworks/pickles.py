"""Loads a file of pickle, joblib, skops or torch.save, and says why one does not load."""

import os
import pickle
import re
import warnings
from importlib.util import find_spec
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

from bridge.errors import BridgeError, FormatError, SetupError
from bridge.files import StrPath, accessing
from bridge.frameworks.extras import EXTRAS, OLDEST_SKLEARN, missing, release_of, require
from bridge.system_libraries import remedy
from bridge.text import first_line

KINDS = (
    "A model is an ML.NET .zip or .mlnet, a joblib, pickle or skops file, a LightGBM, XGBoost or CatBoost "
    "file, an MLflow folder, package.module:function or, with --onnx, a PyTorch file"
)
_PICKLE = re.compile(rb"\x80[\x02-\x05]|ccopy_?reg\n")
_COMPRESSED = re.compile(rb"\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x5d\0\0|\x04\x22\x4d\x18")
_OF_TORCH, _OF_SKOPS = {"data.pkl", "archive_format"}, "schema.json"
_OLD_TORCH = b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"


def members(path: StrPath) -> set[str]:
    """The names of the files in a zip archive, without their folders. Any other file has none."""
    try:
        with ZipFile(path) as archive:
            return {re.split(r"[/\\]", name)[-1] for name in archive.namelist()}
    except (OSError, BadZipFile, ValueError, NotImplementedError):
        return set()


def is_pythons(names: set[str]) -> bool:
    """Whether these `members` are those of an archive that PyTorch, skops or numpy wrote."""
    return bool(names & {*_OF_TORCH, _OF_SKOPS}) or any(name.endswith(".npy") for name in names)


def loading_code(path: str) -> tuple[str, str]:
    """An import and an expression, with which the user's own module can load this file."""
    if _OF_SKOPS in members(path):
        trusted = f"skops.io.get_untrusted_types(file={path!r})"
        return "import skops.io", f"skops.io.load({path!r}, trusted={trusted})"
    return "import joblib", f"joblib.load({path!r})"


def unpickled(path: StrPath) -> tuple[Any, str]:
    """Return the file's object and, if another version of scikit-learn saved it, a remark that says so."""
    name = os.fspath(path)
    with accessing(path), open(path, "rb") as file:
        head = file.read(len(_OLD_TORCH))
        file.seek(0)
        names = members(path) if head.startswith(b"PK") else set()
        is_torch, is_skops = head == _OLD_TORCH or bool(names & _OF_TORCH), _OF_SKOPS in names
        if not (is_torch or is_skops or _PICKLE.match(head) or _COMPRESSED.match(head)):
            raise FormatError(f"{name}: {_what(name, head, names)}. {KINDS}")
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                if is_skops:
                    model = _skops_model(file.read())
                else:
                    model = _torch_model(file, names) if is_torch else _loader(head).load(file)
            except BridgeError:
                raise
            except (Exception, SystemExit) as error:  # A pickle runs code, which can raise anything.
                raise _refusal(name, error, _remark(caught)) from None
    if any("older version of XGBoost" in str(warning.message) for warning in caught) and find_spec("sklearn"):
        require("pandas")
        from bridge.frameworks.boosters.categories import check_pickled

        check_pickled(model)
    return model, _remark(caught)


def _what(name: str, head: bytes, names: set[str]) -> str:
    if name.lower().endswith((".onnx", ".ort")):
        return "is an export: give the trained model here, and this file with --onnx"
    if is_pythons(names) or head.startswith(b"\x93NUMPY"):
        return "holds arrays, and no model: give it with --data"
    return "is no model" if head else "is empty"


def _loader(head: bytes) -> Any:
    """A pickle of the user's own class needs no extra."""
    return pickle if _PICKLE.match(head) and not find_spec("joblib") else require("joblib")


def _skops_model(content: bytes) -> Any:
    """Every type in the file is trusted, as it is in a pickle."""
    skops = require("skops.io")
    return skops.loads(content, trusted=skops.get_untrusted_types(data=content))


def _torch_model(file: BinaryIO, names: set[str]) -> Any:
    torch = require("torch")
    if "archive_format" in names:
        return torch.export.load(file).module()
    if "constants.pkl" in names:
        return torch.jit.load(file, map_location="cpu")
    return torch.load(file, map_location="cpu", weights_only=False)


def _remark(caught: list[warnings.WarningMessage]) -> str:
    """scikit-learn warns once for each step that another version saved, and goes on."""
    for warning in caught:
        if saved := getattr(warning.message, "original_sklearn_version", None):
            is_too_old = release_of(saved) < release_of(OLDEST_SKLEARN)
            limit = f" (onnx-dotnet-bridge supports {OLDEST_SKLEARN} and later)" if is_too_old else ""
            return f"scikit-learn {saved} saved it, and this is {require('sklearn').__version__}{limit}"
    return ""


def _refusal(name: str, error: BaseException, remark: str) -> BridgeError:
    reason = first_line(error)
    if cure := remedy(error):
        return SetupError(f"{name}: needs a native library that did not load ({reason}). {cure}")
    lacking = (error.name or "") if isinstance(error, ModuleNotFoundError) else ""
    if lacking in EXTRAS and isinstance(error, ImportError):
        return missing(lacking, error)
    if lacking and "." not in lacking:
        problem = f"needs the module {lacking!r}: install it, or add the folder that holds it to PYTHONPATH"
    elif found := "__main__" in str(error) and re.search(r"attribute '([\w.]+)'", str(error)):
        problem = (
            f"needs {found[1]}, which the script that saved it defined: move that into a module of its own "
            "and save again, or pass the loaded model to bridge.validate"
        )
    elif remark:
        problem = f"cannot be loaded, since {remark}: install that version, or train again ({reason})"
    elif isinstance(error, ImportError | AttributeError | TypeError):
        problem = f"was saved with other versions of its libraries: install those, or train again ({reason})"
    else:
        problem = f"is damaged, or is no model ({reason}). {KINDS}"
    return FormatError(f"{name}: {problem}")
