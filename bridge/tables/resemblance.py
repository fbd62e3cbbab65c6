"""How alike the names of a field and a column are, where they are not the same."""

import re
from difflib import SequenceMatcher

_LABELS = {"label", "target", "class", "y", "outcome", "response"}
_INDEXES = {"", "unnamed0", "index", "rownames", "rowid", "id"}
_LEAST_RATIO = 0.8


def resemblance(field: str, column: str) -> float:
    """From 0 for unrelated names to 1. `sepal length (cm)` resembles SepalLength, and `target` Label."""
    ours, theirs = _letters(field), _letters(column)
    if {ours, theirs} <= _LABELS and "label" in (ours, theirs):
        return _LEAST_RATIO
    shorter, longer = sorted((ours, theirs), key=len)
    if len(shorter) >= 3 and shorter in longer:
        return _LEAST_RATIO + (1 - _LEAST_RATIO) * len(shorter) / len(longer)
    if _words(field) and _words(field) == _words(column):
        return 1
    matcher = SequenceMatcher(None, ours, theirs)
    is_close = shorter and matcher.quick_ratio() >= _LEAST_RATIO and matcher.ratio() >= _LEAST_RATIO
    return matcher.ratio() if is_close else 0


def is_index(field: str) -> bool:
    """Whether pandas or R would give this name to the field that numbers the rows."""
    return _letters(field) in _INDEXES


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _words(name: str) -> list[str]:
    return sorted(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
