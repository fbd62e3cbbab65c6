"""The wheel's build hook: publishes the C# projects into it, and tags it for this platform."""

import platform
import runpy
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class DotnetHook(BuildHookInterface):  # type: ignore[type-arg]  # its parameters differ between releases
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        runpy.run_path(str(Path(self.root, "scripts", "publish.py")), run_name="__main__")
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{_platform_tag()}"


def _platform_tag() -> str:
    if sys.platform == "darwin":
        # Python may be universal2 and built for an old macOS; ONNX Runtime's library is neither.
        return f"macosx_14_0_{platform.machine()}"
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")
