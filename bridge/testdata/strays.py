"""Names that look like test data and that no loader reads. Passing over one would leave values unchecked."""

import re

RAW = "raw"
"""The folder of a data set that may hold anything, such as the picture that an input was made from."""

_FORMATS = r"\.(pb|pbtxt|textproto|txt|[ct]sv|json|np[yz]|parquet|arrow|pkl|pt|h5|mat|safetensors)"
_PACKED = r"(\.(gz|bz2|xz|zst|zip))?"
_TELLING_STEM = ".*(out?put|expected|golden).*"
_VALUE = re.compile(rf"(.*\.(pb|np[yz]|expected_out)|{_TELLING_STEM}{_FORMATS}){_PACKED}", re.DOTALL)
_NUMBERED = re.compile(r"(expected[ _-]*)?(in|out?)puts?[ _-]*[0-9]+([^a-z0-9].*)?", re.DOTALL)
_DATA_SET = re.compile(r"(tests?[ _-]*(data[ _-]*(sets?)?|set)|data[ _-]*set)[ _-]*[0-9]+")


def is_like_value(name: str) -> bool:
    """Whether a file in a data set looks like a value. All names are in lower case."""
    return is_numbered(name) or _VALUE.fullmatch(name) is not None


def is_numbered(name: str) -> bool:
    """Whether a file is named as a numbered input or output, whatever its ending."""
    return _NUMBERED.fullmatch(name) is not None


def is_like_output(name: str) -> bool:
    """Whether a file in another folder, where users keep much else, looks like an expected value."""
    return is_numbered(name) and not name.startswith("input")


def is_like_data_set(name: str) -> bool:
    return _DATA_SET.fullmatch(name) is not None
