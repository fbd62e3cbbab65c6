"""Test cases in ONNX's folder layout, to and from the IR."""

from bridge.testdata.binding import bind
from bridge.testdata.case import Case, DataSet
from bridge.testdata.layout import find_cases
from bridge.testdata.reader import load_case
from bridge.testdata.text import load_text
from bridge.testdata.writer import save_case

__all__ = ["Case", "DataSet", "bind", "find_cases", "load_case", "load_text", "save_case"]
