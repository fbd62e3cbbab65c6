"""The user's own .NET libraries."""

import os
from pathlib import Path
from typing import Any

from bridge.dotnet.host import clr_type
from bridge.errors import FormatError, InvalidValueError
from bridge.files import StrPath, accessing


def load_assembly(path: StrPath) -> Any:
    """Load a .NET library, whose namespaces can then be imported, and give its Assembly.

    Its dependencies are found beside it, native ones also under runtimes/. It shares the ONNX Runtime that is
    loaded already, whatever copy lies beside it, so OrtValues pass both ways.
    """
    file = Path(os.path.abspath(path))
    try:
        str(file).encode()
    except UnicodeEncodeError:  # pythonnet would abort the process
        raise InvalidValueError(f"{str(file)!a} is not valid Unicode: rename it") from None
    with accessing(path), file.open("rb"):
        pass
    try:
        return clr_type("OnnxBridge.Interop.UserAssemblies").Load(str(file))
    except clr_type("System.Exception") as error:
        raise FormatError(f"{os.fspath(path)}: cannot be loaded: {error.Message.strip()}") from None
