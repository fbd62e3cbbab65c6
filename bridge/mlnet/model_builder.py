"""Model Builder's .mbconfig file, which lies beside the model and describes the file it was trained on."""

import json
from pathlib import Path, PureWindowsPath
from typing import Any

from bridge.errors import BridgeError, FormatError
from bridge.files import accessing
from bridge.tables.columns import Description, Schema, plain_name

SUFFIX = ".mbconfig"
_MAX_BYTES = 64 << 20


def find_model(config: Path) -> Path:
    """The model of a configuration. Model Builder gives it the same name, except in its first releases."""
    artifact = _document(config).get("Artifact")
    stated = artifact.get("MLNetModelPath") if isinstance(artifact, dict) else None
    names = [f"{config.stem}.mlnet", f"{config.stem}.zip"]
    names += [PureWindowsPath(stated).name] if isinstance(stated, str) and stated else []
    for name in names:
        if (config.parent / name).is_file():
            return config.parent / name
    raise FormatError(f"{config}: holds no model, and there is no {' or '.join(names)} beside it")


def describe(config: Path, inputs: Schema) -> tuple[Description | None, tuple[str, ...]]:
    """Return the description of the training file, or else a note on why a configuration was not used."""
    if not config.is_file():
        return None, ()
    try:
        return _description(config, inputs), ()
    except BridgeError as error:
        return None, (f"{error}, so it was not used",)


def _document(config: Path) -> dict[str, Any]:
    with accessing(config), config.open("rb") as file:
        content = file.read(_MAX_BYTES)
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or not isinstance(document.get("DataSource"), dict):
        raise FormatError(f"{config}: is not a Model Builder configuration")
    return document


def _description(config: Path, inputs: Schema) -> Description | None:
    source = _document(config)["DataSource"]
    if "Delimiter" not in source:  # The model was trained on a database, or on a folder of pictures.
        return None
    try:
        columns = [
            (str(column["ColumnName"]), str(column["ColumnPurpose"]), str(column["ColumnDataFormat"]))
            for column in source["ColumnProperties"]
        ]
        separator, has_header = source["Delimiter"], source["HasHeader"]
    except (KeyError, TypeError):
        raise FormatError(f"{config}: does not describe the header and the columns") from None
    if not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n\0' or separator > "~":
        raise FormatError(f"{config}: has the separator {separator!r:.20}, which cannot be read")
    if misfit := _misfit(columns, inputs):
        raise FormatError(f"{config}: describes another model ({misfit})")
    return Description(
        config.name,
        separator,
        source.get("DecimalMarker") == ",",
        has_header is True,
        tuple(name for name, _, _ in columns),
        frozenset(name for name, purpose, kind in columns if kind != "String" and purpose != "Ignore"),
        next((name for name, purpose, _ in columns if purpose == "Label"), ""),
        any(purpose == "Ignore" for _, purpose, _ in columns),
        quoting if isinstance(quoting := source.get("AllowQuoting"), bool) else None,
    )


def _misfit(columns: list[tuple[str, str, str]], inputs: Schema) -> str:
    """Model Builder rewrites the configuration at each edit, and the model only when it trains."""
    ours = {plain_name(column.name): column for column in inputs.columns}
    theirs = [plain_name(name) for name, _, _ in columns]
    if lacking := [c.name for key, c in ours.items() if c.name in inputs.required and key not in theirs]:
        return f"it has no column {lacking[0]}"
    for name, purpose, kind in columns:
        column = ours.get(plain_name(name))
        if column is None and purpose not in ("Ignore", "Label"):
            return f"the model has no column {name}"
        if column and purpose != "Ignore" and column.dtype.is_string() != (kind == "String"):
            return f"its {name} is {kind}, and the model's is {column.type}"
    if inputs.ordered and [key for key in theirs if key in ours] != [key for key in ours if key in theirs]:
        return "its columns are in another order"
    return ""
