"""The file names that Linux, macOS and Windows can all hold, so that a folder can move between them."""

import re
import unicodedata
from collections.abc import Iterable

_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f]')


def windows_fault(name: str) -> str | None:
    """Why Windows cannot give this name to a file or a folder, or None if it can."""
    if found := _FORBIDDEN.search(name):
        return f"Windows allows no {found[0]!r} in a name"
    if found := _DEVICE.fullmatch(name):
        return f"Windows reserves the name {found[1]} for a device"
    if name.endswith((".", " ")):
        return "Windows drops a dot or a space at the end of a name"
    return None


def folded(name: str) -> str:
    """The same text for names that are one file on Windows or macOS."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())


def clash(paths: Iterable[str]) -> str | None:
    """Name two of these paths, or of their folders, that would be one on Windows or macOS. / separates."""
    seen: dict[str, str] = {}
    for path in paths:
        parts = path.split("/")
        for name in ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1)):
            if (earlier := seen.setdefault(folded(name), name)) != name:
                return f"{earlier!r} and {name!r} are the same name on Windows or macOS"
    return None
