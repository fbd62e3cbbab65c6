"""Users' text made safe to show."""

import re


def printable(text: str) -> str:
    """`text` on one line, with every character that a terminal would act on spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def printable_lines(text: str) -> str:
    """As `printable`, but line ends stay."""
    return "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))


def first_line(error: BaseException) -> str:
    """The type of an error from other people's code, and the start of its message."""
    line = "".join(str(error).strip().splitlines()[:1])
    line = re.sub(r"^\[[\d:]+\] \S+:\d+: ", "", line)  # XGBoost starts with a time and a source line.
    return f"{type(error).__name__}: {line:.200}"
