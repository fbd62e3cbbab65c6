"""Collects what a model has learned about its inputs: categories, words and usual ranges."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from bridge import ir
from bridge.errors import BridgeError
from bridge.mlnet.converters.catalog import converter_of
from bridge.mlnet.converters.origins import Slots, Tracer
from bridge.mlnet.converters.step import Transformer
from bridge.mlnet.runtime import Chain
from bridge.tables.columns import Column, Known

_LIGHTGBM_ZERO = 1e-30  # LightGBM tells zero from other numbers by a threshold just beside it.


class Knowledge(Mapping[str, Known]):
    """What the stages know of each input. They are asked on first use, and again after unpickling."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain

    def __reduce__(self) -> tuple[Any, ...]:
        return Knowledge, (self._chain,)

    def __getitem__(self, name: str) -> Known:
        return self._known[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)

    @cached_property
    def _known(self) -> dict[str, Known]:
        tracer = Tracer(self._chain.inputs)
        with suppress(BridgeError):  # This is only advice, so a stage that cannot be read ends the search.
            for _, chain in self._chain.by_step():
                step, made = Transformer(chain), {column.name: Slots() for column in chain.layout.made[-1]}
                with suppress(BridgeError):  # The transforms of ML.NET's older tools have other members.
                    made |= converter_of(step.name).trace(step, tracer)
                tracer.origins |= made
        found = {column.name: _known_of(tracer, column) for column in self._chain.inputs}
        return {name: known for name, known in found.items() if known != Known()}


def _known_of(tracer: Tracer, column: Column) -> Known:
    ranges, cuts = tracer.ranges[column.name], tracer.cuts[column.name]
    slots = range(column.size or 1) if ranges or cuts else ()
    return Known(
        tuple(dict.fromkeys(_in_type(tracer.values[column.name], column.dtype))),
        tuple(dict.fromkeys(tracer.words[column.name])),
        tuple(_usual_range(ranges.get(slot), tuple(sorted(cuts.get(slot, ())))) for slot in slots),
    )


def _usual_range(normal: tuple[float, float] | None, cuts: tuple[float, ...]) -> tuple[float, float] | None:
    """A normalizer's range, or else a little more than the cuts span. It stays above 0 if they all do."""
    if not cuts:
        return normal
    span = cuts[-1] - cuts[0]
    margin = span / (len(cuts) - 1) if span else abs(cuts[0])
    margin = margin if margin > _LIGHTGBM_ZERO else 1
    low, high = normal or (cuts[0] - margin, cuts[-1] + margin)
    low, high = min(low, cuts[0]), max(high, cuts[-1])
    return (max(low, 0.0) if cuts[0] > 0 else low), high


def _in_type(values: Iterable[Any], dtype: ir.DataType) -> Iterator[Any]:
    """OneHotEncoding keeps its vocabulary as text, and a conversion may lie between it and the input."""
    for value in values:
        with suppress(ValueError, OverflowError):
            if dtype.is_string():
                yield str(value)
            elif dtype is ir.DataType.BOOL:
                yield value not in ("False", "0", 0)
            elif dtype.is_floating_point():
                if abs(float(value)) <= dtype.max:
                    yield float(dtype.numpy().type(value))
            elif dtype.min <= int(value) <= dtype.max:
                yield int(value)
