"""What `inspect` says of a path: a model, a .pb file, a data set or a case folder."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bridge import serde, testdata
from bridge.errors import FormatError
from bridge.report.model_text import model_lines
from bridge.report.value_text import case_lines, value_lines
from bridge.testdata import loose
from bridge.testdata.layout import DATA_SET, is_archive, read_layout


def describe(path: Path, full: bool = False, ort_dir: Path | None = None) -> Iterator[str]:
    if is_archive(path) or (path.suffix.lower() == ".txt" and path.parent.name.lower().startswith(DATA_SET)):
        data_set = path.resolve() if is_archive(path) else path.resolve().parent
        return _data_set_lines(data_set, full)
    if not path.is_dir():
        is_pb = path.suffix.lower() == ".pb"
        return _pb_lines(path, full, ort_dir) if is_pb else model_lines(serde.load(path), ort_dir)
    folder = path.resolve()
    if not folder.name.lower().startswith(DATA_SET) or read_layout(path).data_sets:
        return case_lines(testdata.load_case(path), full)
    return _data_set_lines(folder, full)


def _data_set_lines(folder: Path, full: bool) -> Iterator[str]:
    case = testdata.load_case(folder.parent)
    return case_lines(replace(case, data_sets=[s for s in case.data_sets if s.name == folder.name]), full)


def _pb_lines(path: Path, full: bool, ort_dir: Path | None) -> Iterator[str]:
    readings = loose.readings(path)
    if not readings:
        with suppress(FormatError):
            yield from model_lines(serde.load(path), ort_dir)
            return
        serde.load_data(path)  # raises what is wrong with it as a tensor, the commonest kind
    data = readings[0]
    yield from value_lines(repr(data.name) if data.name else "unnamed", data, full)
    if others := sorted({str(other.type) for other in readings} - {str(data.type)}):
        yield f"note: a .pb file does not state its kind, and this one also reads as {' or '.join(others)}"
