"""A repaired export, which is written only once it has agreed with ML.NET."""

from collections.abc import Sequence
from typing import Any

from bridge.errors import InvalidValueError
from bridge.files import StrPath, check_writable, replacing
from bridge.mlnet.pipeline import Pipeline
from bridge.mlnet.repairs import repaired_export
from bridge.mlnet.results import Validation
from bridge.mlnet.validation import validate


def export(
    model: StrPath | Pipeline,
    data: Any,
    output: StrPath,
    *,
    outputs: Sequence[str] | None = None,
    **options: Any,
) -> Validation:
    """Export and repair, validate on `data`, and write to `output` only if the result's `exit_code` is 0.

    `outputs` are the columns to give; by default all that the data determines. `options` are `validate`'s.
    """
    if data is None:
        raise InvalidValueError("export needs data, to prove the file on")
    check_writable(output)
    result = validate(model, data, columns=outputs, _exporter=repaired_export, **options)
    if not result.exit_code:
        with replacing(output) as file:
            file.write(result.export.content)
    return result
