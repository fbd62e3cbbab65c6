"""Names that look like test data and that no loader reads. Passing over one would leave values unchecked."""

import re
from collections.abc import Collection

RAW = "raw"
"""The folder of a data set that may hold anything, such as the picture that an input was made from."""

_FORMATS = r"\.(pb|pbtxt|textproto|txt|[ct]sv|json|np[yz]|parquet|arrow|pkl|pt|h5|mat|safetensors)"
_PACKED = r"(\.(gz|bz2|xz|zst|zip))?"
_TELLING_STEM = r"(.*(out?put|expected|golden).*|input[ _-]*[0-9]+(\.pb)?)"
_VALUE = re.compile(rf"(.*\.(pb|np[yz]|expected_out)|{_TELLING_STEM}{_FORMATS}){_PACKED}", re.DOTALL)
_BYTES = re.compile(r"((?:in|out?)put[ _-]*[0-9]+)(\.(bin|raw|dat|data))?")
_OUTPUT = re.compile(rf"(expected[ _-]*)?out?put[ _-]*[0-9]+{_FORMATS}{_PACKED}")
_DATA_SET = re.compile(r"(tests?[ _-]*(data[ _-]*(sets?)?|set)|data[ _-]*set)[ _-]*[0-9]+")


def is_like_value(name: str, siblings: Collection[str]) -> bool:
    """Whether a file in a data set looks like a value. All names are in lower case."""
    if match := _BYTES.fullmatch(name):
        # output_0.bin beside output_0.pb is taken for its external data.
        return f"{match[1]}.pb" not in siblings
    return _VALUE.fullmatch(name) is not None


def is_like_output(name: str) -> bool:
    """Whether a file outside the data sets, where users keep much else, looks like an expected value."""
    return _OUTPUT.fullmatch(name) is not None


def is_like_data_set(name: str) -> bool:
    return _DATA_SET.fullmatch(name) is not None
