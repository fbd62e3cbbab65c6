"""The build's hooks: one gives PyPI its README, and one puts the .NET part into a wheel and tags it."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

sys.path.insert(0, str(Path(__file__).parent))  # hatchling loads this file by its path

import natives
import publish

# Code comes first, so that what looks like a link inside it is left alone.
_CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|!?\[([^\[\]]*)\]\((?!\w+:|#)([^)]*)\)", re.DOTALL)


class ReadmeHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        text = Path(self.root, "README.md").read_text(encoding="utf-8")
        text = without_relative_links(text, metadata.get("urls", {}).get("Repository"))
        metadata["readme"] = {"content-type": "text/markdown", "text": text}


class DotnetHook(BuildHookInterface):  # type: ignore[type-arg]  # its parameters differ between releases
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not (bundle := os.environ.get(publish.BUNDLE_VARIABLE)):
            publish.publish()
        if version != "editable":
            folder = Path(bundle or publish.LIBRARY)
            build_data["force_include"][str(folder)] = "bridge/dotnet/lib"
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{natives.platform_tag(folder)}"


def without_relative_links(text: str, repository: str | None) -> str:
    """On PyPI, a relative link leads nowhere. Point it into the repository, or else just name the file."""

    def replace(match: re.Match[str]) -> str:
        label, path = match.groups()
        if path is None:
            return match[0]
        if repository:
            return f"[{label}]({repository.rstrip('/')}/blob/HEAD/{path})"
        return f"{label} (`{path.partition('#')[0]}`)"

    return _CODE_OR_LINK.sub(replace, text)
