"""Replacing a model and its data file, which no file system can do in one step.

The old model over the new data would give wrong weights without a sign. So the new model first arrives with
its data under a passing name, and wherever the process stops, the model on disk names data that fits it.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bridge.files import accessing, discard, patiently, refuse_read_only, replacing, spare_name


def _twin(source: Path, name: Path) -> None:
    try:
        os.link(source, name)
    except OSError:  # FAT and some network shares have no hard links
        shutil.copy(source, name)


@contextmanager
def _spare_name(beside: Path) -> Iterator[Path]:
    name = spare_name(beside.parent)
    try:
        yield name
    finally:
        discard(name)


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def _check_replaceable(*files: Path) -> None:
    """Windows could neither replace a file that is read-only or in use, nor remove a twin that we gave it."""
    if sys.platform == "win32":
        for file in files:
            with accessing(file):
                refuse_read_only(file)
                patiently(file.rename, file)  # It changes nothing, and fails if the file is in use.


def replace_pair(
    model: Path, data: Path, new_data: Path, passing: bytes, final: bytes, on_data: Callable[[], None]
) -> None:
    """`passing` is the new model naming `new_data`, and `final` the same naming `data`.

    `on_data` is called once `data` is the new file. `new_data` is removed unless the model still names it.
    """
    needed = False
    try:
        with accessing(model), _spare_name(model) as old_model, _spare_name(data) as arriving:
            _check_replaceable(model, data)
            shutil.copymode(data, new_data)
            _twin(model, old_model)
            _twin(new_data, arriving)
            try:
                needed = True
                _write(model, passing)
                with accessing(data):
                    patiently(arriving.replace, data)
            except BaseException:
                if arriving.exists():
                    if not old_model.samefile(model):  # Windows would refuse this too, if it is in use.
                        patiently(old_model.replace, model)
                    needed = False
                raise
            on_data()
            _write(model, final)
            needed = False
    finally:
        if not needed:
            discard(new_data)
