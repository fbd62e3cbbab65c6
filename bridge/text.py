"""Users' text made safe to show."""


def printable(text: str) -> str:
    """`text` on one line, with every character that a terminal would act on spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def printable_lines(text: str) -> str:
    """As `printable`, but line ends stay."""
    return "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))


def first_line(error: BaseException) -> str:
    """The type of an error from other people's code, and the start of its message."""
    return f"{type(error).__name__}: {''.join(str(error).strip().splitlines()[:1]):.200}"
