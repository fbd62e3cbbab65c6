"""Finds the model's own file in a folder that MLflow saved. MLflow need not be installed."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from bridge.errors import FormatError
from bridge.files import StrPath, accessing

_MANIFEST = "MLmodel"
_FILE_KEYS = {"sklearn": "pickled_model", "lightgbm": "data", "xgboost": "data", "catboost": "data"}
_ENTRY = re.compile(r"""( *)(\w+):(?: +(?:'(.*)'|"(.*)"|([^#].*?)))?(?: +#.*)? *""")


@dataclass(frozen=True)
class SavedModel:
    """`code` lists the folders of the modules that were saved with the model."""

    manifest: str
    file: str
    code: tuple[str, ...]


def saved_model(path: StrPath) -> SavedModel | None:
    """`path` is the folder or its MLmodel file. The result is None for any other file."""
    given, name = Path(path), os.fspath(path)
    if not given.is_dir() and given.name != _MANIFEST:
        return None
    manifest = given / _MANIFEST if given.is_dir() else given
    if given.is_dir() and not manifest.is_file():
        inner = [*given.glob(f"*/{_MANIFEST}"), *given.glob(f"artifacts/*/{_MANIFEST}")]
        advice = f": give {min(inner).parent}" if inner else ", so it is no MLflow model"
        raise FormatError(f"{name}: is a folder with no {_MANIFEST} file{advice}")
    with accessing(manifest):
        flavors = _flavors(manifest.read_text("utf-8-sig", "replace"))
    if (flavor := next((known for known in _FILE_KEYS if known in flavors), None)) is None:
        raise FormatError(f"{name}: {_unsupported([*flavors])}")
    if not (file := flavors[flavor].get(_FILE_KEYS[flavor])):
        raise FormatError(f"{manifest}: the {flavor} flavor has no `{_FILE_KEYS[flavor]}` to name its file")
    code = flavors[flavor].get("code")
    folders = (str((manifest.parent / code).resolve()),) if code else ()
    return SavedModel(str(manifest), str(manifest.parent / file), folders)


def _flavors(text: str) -> dict[str, dict[str, str]]:
    """The plain settings of each flavor. MLflow writes YAML in block style, with one key on a line."""
    flavors: dict[str, dict[str, str]] = {}
    parents: list[tuple[int, str]] = []
    for entry in filter(None, map(_ENTRY.fullmatch, text.splitlines())):
        indent, value = len(entry[1]), entry[3] or entry[4] or entry[5]
        parents = [*(parent for parent in parents if parent[0] < indent), (indent, entry[2])]
        match [key for _, key in parents]:
            case ["flavors", flavor]:
                flavors[flavor] = {}
            case ["flavors", flavor, key] if value and value not in ("null", "~"):
                flavors[flavor][key] = value
    return flavors


def _unsupported(flavors: list[str]) -> str:
    if not flavors:
        return f"its {_MANIFEST} file lists no flavors"
    own = [flavor for flavor in flavors if flavor != "python_function"]
    has = f"the {own[0]} flavor" if own else "only the python_function flavor"
    return (
        f"is an MLflow model with {has}, and the flavors that can be loaded are {', '.join(_FILE_KEYS)}. "
        "Load the model in a module of your own, and give a function that calls it as module:function"
    )
