"""How users name engines: ours by a word, a Python backend by its module, and a .NET library by its file."""

import os
import re
from importlib.machinery import PathFinder
from importlib.util import find_spec

from bridge.engines.sessions import ENGINES, is_library
from bridge.errors import InvalidValueError, MissingFileError

_BACKEND = re.compile(r"(\w+)(\.\w+)*(:\w+(\.\w+)*)?")


def split(text: str) -> list[str]:
    """The names in a list with commas. Only our own ignore letter case, and only a path may hold spaces."""
    parts = (part.strip() for part in text.split(","))
    names = (name for part in parts for name in ([part] if is_library(part) else part.split()))
    return [name.lower() if name.lower() in ENGINES else name for name in names]


def check(name: str) -> None:
    """Refuse a name that leads nowhere. No code of the user's runs in this process."""
    if name in ENGINES:
        return
    if is_library(name):
        if not os.path.isfile(name):
            raise MissingFileError(f"unknown engine {name!r}: there is no file {os.path.abspath(name)}")
        return
    if not (found := _BACKEND.fullmatch(name)) or (found[1] == name and not _is_module(name)):
        raise InvalidValueError(f"unknown engine {name!r}; {choices()}")
    if not _is_module(found[1]):
        raise InvalidValueError(
            f"unknown engine {name!r}: no module {found[1]} is installed or in the current folder"
        )


def choices() -> str:
    return f"choose from {', '.join(ENGINES)}, or give your own as package.module:Backend or MyRuntime.dll"


def _is_module(name: str) -> bool:
    try:
        return bool(PathFinder.find_spec(name, [os.getcwd()]) or find_spec(name))
    except ValueError:  # It is loaded but has no file, as __main__ may be.
        return False
