"""Imports the object that `package.module:function` or `folder/file.py:function` names."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

from bridge.errors import InvalidValueError, MissingFileError
from bridge.frameworks.extras import EXTRAS, missing
from bridge.text import first_line

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_REFERENCE = re.compile(rf"(.+\.py|{_DOTTED}):({_DOTTED})")


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text)) and not os.path.exists(text)


@contextmanager
def importing_from(folders: Sequence[str]) -> Iterator[None]:
    sys.path[:0] = folders
    try:
        yield
    finally:
        for folder in folders:
            sys.path.remove(folder)


def imported(reference: str) -> tuple[Any, tuple[str, ...]]:
    """Return the object, and the module's file if it has one. A module may be in the current folder."""
    name, _, attribute = reference.rpartition(":")
    script = Path(name) if name.endswith(".py") else None
    if script and not script.is_file():
        raise MissingFileError(f"{name}: No such file")
    folder, name = (str(script.parent.resolve()), script.stem) if script else (os.getcwd(), name)
    try:
        with importing_from([folder]):
            module = import_module(name)
    except (Exception, SystemExit) as error:  # A script that exits as it is imported must not pass.
        if isinstance(error, ModuleNotFoundError) and error.name in EXTRAS:
            raise missing(error.name, error) from None
        raise InvalidValueError(f"{reference}: cannot import {name} ({first_line(error)})") from None
    file = getattr(module, "__file__", None)
    if script and not (file and script.samefile(file)):
        raise InvalidValueError(f"{reference}: another module is already called {name}: rename the file")
    try:
        return attrgetter(attribute)(module), (file,) if file else ()
    except AttributeError:
        raise InvalidValueError(f"{reference}: {file or name} has no {attribute!r}") from None
