"""Finds the converter of a stage among the classes of this package."""

import importlib
import pkgutil
import re
from functools import cache

from bridge.mlnet import converters
from bridge.mlnet.converters.converter import Converter


@cache
def kinds() -> tuple[type[Converter], ...]:
    """The most derived come first, and so Converter itself is the last."""
    names = [module.name for module in pkgutil.walk_packages(converters.__path__, f"{converters.__name__}.")]
    members = (member for name in names for member in vars(importlib.import_module(name)).values())
    found = (m for m in members if isinstance(m, type) and Converter in m.__mro__ and "pattern" in vars(m))
    return tuple(sorted(dict.fromkeys(found), key=lambda kind: -len(kind.__mro__)))


def converter_of(step_name: str) -> Converter:
    return next(kind for kind in kinds() if re.search(kind.pattern, step_name))()
