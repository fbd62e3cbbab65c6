"""onnxruntime's exception classes, one for each status. `statuses` adds them to our errors."""

from bridge.errors import BridgeError


class Fail(BridgeError):
    """A failure that has no status of its own."""


class InvalidArgument(BridgeError):
    """An input, an output name or an option does not fit the model."""


class NoSuchFile(BridgeError):
    """The model's file does not exist."""


class NoModel(BridgeError):
    """No model was given."""


class EngineError(BridgeError):
    """An execution engine failed."""


class RuntimeException(BridgeError):
    """An operator threw an exception."""


class InvalidProtobuf(BridgeError):
    """The model is not an ONNX protobuf."""


class ModelLoaded(BridgeError):
    """The session already has a model."""


class NotImplemented(BridgeError):
    """No execution provider implements an operator for these types."""


class InvalidGraph(BridgeError):
    """The model's graph is not valid."""


class EPFail(BridgeError):
    """An execution provider failed."""


class ModelLoadCanceled(BridgeError):
    """The loading of the model was cancelled."""


class ModelRequiresCompilation(BridgeError):
    """The model must be compiled first, and the options forbid that."""


class NotFound(BridgeError):
    """Something that was asked for does not exist."""
