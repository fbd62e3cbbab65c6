"""Reads users' files and data frames as typed Arrow batches. It knows columns and types, and no model."""

from importlib.util import find_spec

from bridge.errors import SetupError

if find_spec("pyarrow") is None:
    raise SetupError('reading tables needs pyarrow: run `pip install "onnx-dotnet-bridge[mlnet]"`')
