"""What values and sessions share: one handle, closed by dropping it."""

from typing import Any, Self

from bridge.dotnet.host import clr_type
from bridge.dotnet.wire import Handle
from bridge.errors import InvalidValueError

HANDLES = "OnnxBridge.Interop.Handles"


class Owner:
    def __init__(self, handle: Handle) -> None:
        self._handle: Handle | None = handle

    @property
    def clr(self) -> Any:
        """The .NET object, borrowed: valid while this is open and referenced. C# must not dispose it."""
        handle = self._open()
        return clr_type(HANDLES).Lend(handle.number)

    @property
    def closed(self) -> bool:
        return self._handle is None

    def close(self) -> None:
        """Release the .NET object: now, or as soon as no array and no running call uses it."""
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> Handle:
        handle = self._handle
        if handle is None:
            raise InvalidValueError(f"this {type(self).__name__} is closed")
        return handle
