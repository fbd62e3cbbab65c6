"""Finds the tests with `is` in the user's code, which Python answers without asking a traced value."""

import dis
from collections.abc import Iterator
from types import CodeType
from typing import Any


def tested_with_is(code: CodeType) -> Iterator[Any]:
    """The constants and the names after each `is`. A test of one of `self`'s settings is left out."""
    steps = [*dis.get_instructions(code)]
    for at, step in enumerate(steps):
        if step.opname == "IS_OP" and (at < 3 or steps[at - 3].argval != "self"):
            yield steps[at - 1].argval
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from tested_with_is(inner)
