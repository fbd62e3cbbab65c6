"""A case's data.json."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from bridge.compare import Tolerance
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError
from bridge.files import accessing
from bridge.names import words

_MAX_BYTES = 1 << 20
_LIKE_A_TOLERANCE = re.compile(
    "(.|rel|abs|relative|absolute|max)?tols?|[ar]tol.*|.*[ar]tol+s?|.*tol+(er|[aeo]?r[ae]?n).*"
    "|[ar](tl|to[^mp]?|ol|tlo|otl|t.l|.tol|t.ol|to.l)|t[ar]ol"  # a slip of one key
    "|eps(ilon)?|(max)?(rel|abs|relative|absolute|max)(err|error|diff|difference|eps)"
)


def read_tolerance(path: Path) -> Tolerance:
    with accessing(path), path.open("rb") as file:
        content = file.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise FormatError(f"{path}: is over the limit of 1 MiB")
    try:
        # Pairs, so that a repeated key shows. NaN is no JSON, and C# does not read it.
        settings = json.loads(content, object_pairs_hook=tuple, parse_constant=int)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path}: is not JSON: {error}") from None
    if not isinstance(settings, tuple):
        raise FormatError(f'{path}: must be an object such as {{"rtol": 0.001, "atol": 1e-7}}')
    given = {}
    for key, value in settings:
        if (name := key.lower()) in given:
            raise FormatError(f"{path}: gives {name} twice: remove one")
        if name in ("rtol", "atol"):
            given[name] = value
        elif unread := next(filter(_is_like_tolerance, _keys(key, value)), None):
            raise FormatError(
                f"{path}: the key {unread[:40]!r} looks like a tolerance but is not read: "
                "write rtol or atol at the top level, or remove it"
            )
    try:
        return Tolerance(**given)
    except (InvalidTypeError, InvalidValueError) as error:
        raise FormatError(f"{path}: {error}") from None


def _keys(key: str, value: object) -> Iterator[str]:
    """A key and all those inside its value, in the order of the file."""
    pending = [(key, value)]
    while pending:
        key, value = pending.pop()
        yield key
        if isinstance(value, tuple):
            pending += reversed(value)
        elif isinstance(value, list):
            pending += [("", item) for item in reversed(value)]


def _is_like_tolerance(key: str) -> bool:
    parts = words(key[:200])
    return any(map(_LIKE_A_TOLERANCE.fullmatch, [*parts, "".join(parts)]))
