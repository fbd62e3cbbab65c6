"""Every error that the package raises. Each is also the built-in that a caller would catch."""

import re


class BridgeError(Exception):
    """The base of all errors of this package."""


class InvalidValueError(BridgeError, ValueError):
    """An argument or an edit is of the right kind, but cannot be accepted."""


class InvalidTypeError(BridgeError, TypeError):
    """An argument is of the wrong kind, or a question does not apply to it."""


class FormatError(BridgeError, ValueError):
    """A file or message is damaged, contradicts itself, or passes a stated limit."""


class FileAccessError(BridgeError, OSError):
    """A file or folder cannot be read or written."""


class MissingFileError(FileAccessError, FileNotFoundError):
    """A file or folder does not exist."""


class UnsupportedError(BridgeError, NotImplementedError):
    """The runtime declines a model or value that may well be valid."""


class RunError(BridgeError, RuntimeError):
    """The runtime took the work on, and failed."""


class SetupError(BridgeError, RuntimeError):
    """.NET or a dependency is missing or broken."""


_DECLINED = re.compile(
    r"NOT_IMPLEMENTED|ErrorCode:NotImplemented"
    r"|is not a registered function/op"
    r"|Unsupported model IR version"
    r"|Current official support for domain"
    r"|is not currently registered or supported"
    r"|No Op registered for"
)
_BAD_MODEL = re.compile(r"INVALID_PROTOBUF|INVALID_GRAPH|ErrorCode:(InvalidProtobuf|InvalidGraph|NoModel)")


def runtime_error(message: str) -> BridgeError:
    """Our error for a message of ONNX Runtime, through its Python or its C# binding."""
    if _DECLINED.search(message):
        return UnsupportedError(message)
    return FormatError(message) if _BAD_MODEL.search(message) else RunError(message)
