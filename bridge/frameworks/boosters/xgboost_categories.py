"""XGBoost's stored categories, and the versions whose lists are absent, cut or not enforced."""

from collections.abc import Collection, Iterable
from typing import Any

from bridge.errors import InvalidValueError
from bridge.frameworks.extras import release, require

Release = tuple[int, ...]
_STORED_FROM, _ENFORCED_FROM, _WHOLE_FROM = (3, 1), (3, 3), (3, 4)


def stored(booster: Any) -> dict[int, Any]:
    """For the places of category columns, their categories in Arrow. Raises if they are cut."""
    check_whole(booster, release("xgboost"))
    return _lists(booster)


def check_saved(booster: Any, saved_by: Release | None) -> None:
    """Raise if the version that saved a bare Booster lost its categories. None is an unknown version."""
    check_whole(booster, saved_by)
    if saved_by is None or saved_by < _STORED_FROM:
        _check_listed(booster, range(booster.num_features()))


def check_read(estimator: Any, booster: Any, places: Collection[int]) -> None:
    """Raise if the estimator takes a category column at one of these places, and has no list for it."""
    # If it was not told the features' types, a DataFrame had category columns.
    if release("xgboost") < _STORED_FROM or getattr(estimator, "feature_types", ()) is None:
        _check_listed(booster, places)


def _check_listed(booster: Any, places: Collection[int]) -> None:
    """With no list, nothing shows whether 1, 2 and 3 in a table have the codes 1, 2 and 3, or 0, 1 and 2."""
    categorical = [at for at, kind in enumerate(booster.feature_types or ()) if kind == "c" and at in places]
    if categorical and booster.feature_names and not _lists(booster):
        raise InvalidValueError(
            f"the column {_name(booster, categorical[0])} is categorical, and XGBoost before 3.1 does not "
            "store its categories. Train again with XGBoost 3.1 or later, or on a matrix of their codes"
        )


def check_whole(booster: Any, saved_by: Release | None) -> None:
    """Raise if the categories are cut. `saved_by` is None for an unknown version other than this one.

    XGBoost 3.1 to 3.3 count characters where they need bytes, so `São Paulo, Tokyo` are stored as
    `São Paul, oToky`. The end of the list is lost, and no later version can restore it.
    """
    for place, pieces in _beyond_ascii(booster).items():
        is_text = all(piece.decode(errors="ignore").encode() == piece for piece in pieces)
        if not is_text or (saved_by is not None and saved_by < _WHOLE_FROM):
            raise _cut(booster, place)
        if saved_by is None:
            raise InvalidValueError(
                f"another version of XGBoost saved the model, and 3.1 to 3.3 damage categories beyond ASCII, "
                f"such as those of the column {_name(booster, place)}. Install the version that saved it, or "
                f"train it again with XGBoost {require('xgboost').__version__}"
            )


def check_whole_for(booster: Any, place: int, values: Iterable[str]) -> None:
    """Raise if an unseen value is what a category was before it was cut. A loaded model has no version."""
    pieces = _beyond_ascii(booster).get(place, [])
    by_length: dict[int, list[bytes]] = {}
    for piece in pieces:
        by_length.setdefault(len(piece), []).append(piece)
    for value in values:
        whole = value.encode()
        # A cut category has as many bytes as it had characters, and starts with the end of the one before.
        for piece in by_length.get(len(value), ()):
            if any(whole.startswith(piece[shift:]) for shift in range((len(piece) + 1) // 2)):
                raise _cut(booster, place)


def takes_unseen_for_known() -> bool:
    """Whether the installed version gives an unseen category the code of another, where later ones raise."""
    return release("xgboost") < _ENFORCED_FROM


def _lists(booster: Any) -> dict[int, Any]:
    if "c" not in (booster.feature_types or ()) or release("xgboost") < _STORED_FROM:
        return {}
    found = booster.get_categories(export_to_arrow=True).to_arrow() or ()
    return {at: listed for at, (_, listed) in enumerate(found) if listed is not None}


def _beyond_ascii(booster: Any) -> dict[int, list[bytes]]:
    """For each list with a category beyond ASCII, the bytes of that category and of those after it."""
    found = {}
    for place, listed in _lists(booster).items():
        pieces = listed.cast("binary").to_pylist() if listed.type == "string" else []
        if (first := next((at for at, piece in enumerate(pieces) if not piece.isascii()), None)) is not None:
            found[place] = pieces[first:]
    return found


def _name(booster: Any, place: int) -> str:
    return repr(booster.feature_names[place] if booster.feature_names else place)


def _cut(booster: Any, place: int) -> InvalidValueError:
    return InvalidValueError(
        f"the column {_name(booster, place)} has categories beyond ASCII, which XGBoost 3.1 to 3.3 damage "
        "when they store or read them. Train and export the model with XGBoost 3.4 or later, or give its "
        "categories ASCII names and train it again"
    )
