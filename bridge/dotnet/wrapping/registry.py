"""The Python objects that .NET refers to by number."""

import asyncio
import itertools
import threading
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


@dataclass(eq=False)
class Entry:
    """`loop` and `thread` are those on which the object was passed, where its coroutines belong."""

    value: Any
    number: int = field(default_factory=itertools.count(1).__next__)
    loop: asyncio.AbstractEventLoop | None = field(default_factory=running_loop)
    thread: int = field(default_factory=threading.get_ident)


entries: WeakValueDictionary[int, Entry] = WeakValueDictionary()
owned: dict[int, Entry] = {}
"""Those that stay until .NET has collected its side."""
coroutines: set[asyncio.Future[None]] = set()
"""Those that .NET waits for, and that have begun on a loop of the user's."""


def register(value: Any, *, is_owned: bool) -> Entry:
    """Unless .NET owns it, it lasts as long as the caller keeps the entry."""
    entry = Entry(value)
    entries[entry.number] = entry
    if is_owned:
        owned[entry.number] = entry
    return entry
