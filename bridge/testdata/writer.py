"""A case to its folder, whole or not at all."""

import json
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from bridge import serde
from bridge.compare import Tolerance
from bridge.errors import FileAccessError, InvalidTypeError, InvalidValueError
from bridge.files import StrPath, accessing, check_writable, spare_name, tidy_on_sigterm
from bridge.folders import discard_folder, move_all, set_aside
from bridge.serde.drafts import Draft
from bridge.serde.storage import write_pair, write_whole
from bridge.testdata.binding import bind
from bridge.testdata.case import Case, DataSet
from bridge.testdata.layout import DATA_SET, MODEL, SETTINGS, as_path, is_archive, read_layout, visible_names
from bridge.testdata.raw import is_raw, raw_paths
from bridge.testdata.strays import RAW

_DATA = f"{MODEL}.data"
MAX_EMBEDDED = 2**30
"""Heavier weights go beside the model, well before it reaches protobuf's limit."""


def save_case(case: Case, folder: StrPath) -> None:
    """Write `case` to a folder that is new, empty, or an earlier case.

    The earlier model, data sets and data.json go, and other files beside them stay. If anything fails,
    the folder is left as it was. Data sets are numbered from 0, whatever their names. Weights of over
    1 GiB go to model.onnx.data. An earlier raw file may be a user's only copy, so the save is refused unless
    `case` has a raw file of the same name.
    """
    data_sets = _checked(case)
    target = as_path(folder)
    with accessing(target), tidy_on_sigterm():
        existed = target.exists()
        raw_names = {name for data_set in data_sets for name in data_set.raw}
        earlier = _earlier_entries(target, raw_names) if existed else []
        scratch = spare_name(target)
        new, old = scratch / "new", scratch / "old"
        try:
            old.mkdir(parents=True)
            written = _write(case, data_sets, new)
            repoint = _write_model(case, new, target)
            written += [_DATA, MODEL] if repoint else [MODEL]
            if repoint and (target / _DATA).is_file():
                earlier.append(target / _DATA)
            # The model leaves first and arrives last, so that a mix of both cases can never load.
            with set_aside(target) as place:
                aside = place / scratch.name
                leaving = [(place / path.name, aside / old.name / path.name) for path in earlier]
                move_all(leaving + [(aside / new.name / name, place / name) for name in written])
        except BaseException:
            # What could not be moved back is the only copy, and must stay.
            if not old.is_dir() or not any(old.iterdir()):
                discard_folder(scratch)
            if not existed:
                with suppress(OSError):
                    target.rmdir()
            raise
        if repoint:
            repoint()
        discard_folder(scratch)


def check_folder(folder: StrPath) -> None:
    """Raise before the work what `save_case` would raise of `folder` after it."""
    with accessing(folder):
        if as_path(folder).exists():
            _earlier_entries(Path(folder))
    check_writable(Path(folder, MODEL))


def _checked(case: Case) -> list[DataSet]:
    if not isinstance(case, Case):
        raise InvalidTypeError(f"save_case takes a Case and then a folder, got {type(case).__name__}")
    if not case.data_sets:
        raise InvalidValueError(f"case {case.name!r} has no data set, so nothing would be checked")
    checked = []
    for data_set in case.data_sets:
        try:
            checked.append(bind(case.model, data_set.inputs, data_set.outputs, raw=data_set.raw))
        except (InvalidTypeError, InvalidValueError) as error:
            raise type(error)(f"case {case.name!r}, data set {data_set.name!r}: {error}") from None
    return checked


def _earlier_entries(folder: Path, raw_names: Collection[str] = ()) -> list[Path]:
    """What a save replaces, the model first. Raises if that could be anything but an earlier case."""
    if not visible_names(folder):
        return []
    layout = read_layout(folder)
    if layout.model is None or not layout.model.is_file() or not layout.data_sets:
        raise FileAccessError(f"{folder}: is neither empty nor a case: save to another folder")
    foreign = [layout.settings] if layout.settings and not layout.settings.is_file() else []
    foreign += [layout.model] if layout.model.name.lower() != MODEL else []
    foreign += filter(is_archive, layout.data_sets)
    for data_set in filter(Path.is_dir, layout.data_sets):
        paths = (data_set / name for name in visible_names(data_set) if not is_raw(data_set / name))
        foreign += [path for path in paths if path.suffix.lower() != ".pb" or not path.is_file()]
        foreign += [path for name, path in raw_paths(data_set).items() if name not in raw_names]
    if foreign:
        raise FileAccessError(f"{foreign[0]}: saving would delete it: move it, or save to another folder")
    return [layout.model, *layout.data_sets, *([layout.settings] if layout.settings else [])]


def _write(case: Case, data_sets: list[DataSet], folder: Path) -> list[str]:
    """Write the case's entries but the model, and return their names."""
    names = [f"{DATA_SET}_{index}" for index in range(len(data_sets))]
    for name, data_set in zip(names, data_sets, strict=True):
        (folder / name).mkdir(parents=True)
        for role, values in (("input", data_set.inputs), ("output", data_set.outputs)):
            for number, (value_name, data) in enumerate(values.items()):
                serde.save_data(data, folder / name / f"{role}_{number}.pb", name=value_name)
        for raw_name, content in data_set.raw.items():
            path = folder / name / RAW / raw_name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:  # On some systems, two names that differ in case are one file.
                file.write(content)
    if case.tolerance != Tolerance():
        settings = {"atol": case.tolerance.atol, "rtol": case.tolerance.rtol}
        (folder / SETTINGS).write_bytes(f"{json.dumps(settings)}\n".encode())
        names.append(SETTINGS)
    return names


def _write_model(case: Case, folder: Path, target: Path) -> Callable[[], None] | None:
    """With a data file, the result is to be called once that has moved to `target`."""
    draft = Draft(case.model)
    if draft.tensor_bytes > MAX_EMBEDDED:
        return write_pair(draft, folder / MODEL, _DATA, Path(os.path.realpath(target)) / _DATA)
    write_whole(draft, folder / MODEL)
    return None
