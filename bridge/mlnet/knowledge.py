"""Collects what a model has learned about its inputs: categories, words and usual ranges."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bridge import ir
from bridge.errors import BridgeError
from bridge.mlnet.repairs.step import Transformer
from bridge.mlnet.repairs.trees import ensembles
from bridge.mlnet.runtime import Chain
from bridge.tables.columns import Column, Known

_MAX_SLOTS = 1 << 18
_KEEP_VALUES = ("ColumnCopying", "TypeConverting", "MissingValueReplacing")
_KEEP_WORDS = ("TextNormalizing", "WordTokenizing", "StopWordsRemoving", "CustomStopWordsRemoving")
_DEVIATIONS = 2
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
        tracer = _Tracer(self._chain.inputs)
        with suppress(BridgeError):  # This is only advice, so a stage that cannot be read ends the search.
            for _, chain in self._chain.by_step():
                tracer.follow(Transformer(chain))
        found = {column.name: tracer.known(column) for column in self._chain.inputs}
        return {name: known for name, known in found.items() if known != Known()}


@dataclass(frozen=True)
class _Origin:
    """The slot of an input from which a later slot comes: its value is `later * scale + offset`."""

    column: str
    slot: int
    scale: float = 1
    offset: float = 0
    as_words: bool = False

    def raw(self, value: float) -> float:
        return value * self.scale + self.offset


_Slots = dict[int, _Origin]


class _Tracer:
    """Follows the inputs' slots through the steps, and notes what each step holds about them."""

    def __init__(self, inputs: Iterable[Column]) -> None:
        self.origins: dict[str, _Slots] = {
            column.name: {slot: _Origin(column.name, slot) for slot in range(column.size or 1)}
            for column in inputs
            if column.dtype and column.size <= _MAX_SLOTS
        }
        self.values = defaultdict[str, list[Any]](list)
        self.words = defaultdict[str, list[Any]](list)
        self.ranges = defaultdict[str, dict[int, tuple[float, float]]](dict)
        self.cuts = defaultdict[str, dict[int, set[float]]](lambda: defaultdict(set))

    def known(self, column: Column) -> Known:
        ranges, cuts = self.ranges[column.name], self.cuts[column.name]
        slots = range(column.size or 1) if ranges or cuts else ()
        ordered = tuple(tuple(sorted(cuts.get(slot, ()))) for slot in slots)
        return Known(
            tuple(dict.fromkeys(_in_type(self.values[column.name], column.dtype))),
            tuple(dict.fromkeys(self.words[column.name])),
            tuple(_usual_range(ranges.get(slot), ordered[slot]) for slot in slots),
        )

    def follow(self, step: Transformer) -> None:
        made: dict[str, _Slots] = {column.name: {} for column in step.chain.layout.made[-1]}
        with suppress(BridgeError):  # The transforms of ML.NET's older tools have other members.
            made |= self._made_by(step)
        self.origins |= made

    def _slots(self, column: str) -> _Slots:
        return self.origins.get(column, {})

    def _made_by(self, step: Transformer) -> dict[str, _Slots]:
        if step.name.startswith("ColumnConcatenating"):
            groups = zip(step.get("_columns.*.Name"), step.get("_columns.*._sources.*.0"), strict=True)
            return {name: self._joined([step.source(source) for source in group]) for name, group in groups}
        if "<" in step.name:
            self._note_predictor(step)
        if step.kind() != "OneToOne":
            return {}
        return {
            output: self._passed_on(step, place, output, self._slots(source))
            for place, (output, source) in enumerate(step.pairs)
            if self._slots(source)
        }

    def _joined(self, parts: list[Column]) -> _Slots:
        joined, start = _Slots(), 0
        for part in parts:
            joined |= {start + slot: origin for slot, origin in self._slots(part.name).items()}
            start += part.size or 1
        return joined

    def _passed_on(self, step: Transformer, place: int, output: str, slots: _Slots) -> _Slots:
        if step.name.startswith(_KEEP_VALUES):
            return slots
        if step.name.startswith(_KEEP_WORDS):
            return {slot: replace(origin, as_words=True) for slot, origin in slots.items()}
        if step.name.startswith("Normalizing"):
            return self._normalized(step, f"Columns.{place}.ModelParameters", step.made[output], slots)
        if step.name.startswith("SlotsDropping"):
            spans = list(zip(step.get(f"SlotsMin.{place}"), step.get(f"SlotsMax.{place}"), strict=True))
            return {
                slot - sum(high - low + 1 for low, high in spans if high < slot): origin
                for slot, origin in slots.items()
                if not any(low <= slot <= high for low, high in spans)
            }
        if step.name.startswith("ValueToKey"):
            self._note_vocabulary(slots, step.chain.key_values(output) or [])
        if step.name.startswith("ValueMapping"):
            self._note_vocabulary(slots, step.get("_valueMap._mapping.*.Key"))
        return {}

    def _note_vocabulary(self, slots: _Slots, values: list[Any]) -> None:
        unscaled = (origin for origin in slots.values() if (origin.scale, origin.offset) == (1, 0))
        for column, as_words in dict.fromkeys((origin.column, origin.as_words) for origin in unscaled):
            (self.words if as_words else self.values)[column] += values

    def _normalized(self, step: Transformer, path: str, made: Column, slots: _Slots) -> _Slots:
        def per_slot(member: str) -> list[Any]:
            value = step.get(f"{path}.{member}")
            return (value or [0] * made.size) if made.shape else [value]

        passed = _Slots()
        match step.kind(path):
            case "Affine":
                scales, offsets = per_slot("Scale"), per_slot("Offset")
                for slot, origin in slots.items():
                    if scales[slot]:
                        scale, offset = origin.scale / scales[slot], origin.raw(offsets[slot])
                        passed[slot] = replace(origin, scale=scale, offset=offset)
                        # Whichever statistic it was fitted to, it takes the usual values to within 1 of 0.
                        self._note_range(passed[slot], -1, 1)
            case "Bin":
                bounds = per_slot("UpperBounds")
                self._note_cuts(slots, ((slot, cut) for slot in slots for cut in bounds[slot][:-1]))
            case "Cdf":
                means, deviations = per_slot("Mean"), per_slot("StandardDeviation")
                undo = math.exp if step.get(f"{path}.UseLog") else float
                for slot, origin in slots.items():
                    reach = _DEVIATIONS * deviations[slot]
                    with suppress(OverflowError):
                        self._note_range(origin, undo(means[slot] - reach), undo(means[slot] + reach))
        return passed

    def _note_range(self, origin: _Origin, *ends: float) -> None:
        low, high = sorted(map(origin.raw, ends))
        if -math.inf < low < high < math.inf:
            self.ranges[origin.column].setdefault(origin.slot, (low, high))

    def _note_cuts(self, slots: _Slots, cuts: Iterable[tuple[int, float]]) -> None:
        for slot, cut in set(cuts):
            if (origin := slots.get(slot)) and math.isfinite(raw := origin.raw(cut)):
                self.cuts[origin.column][origin.slot].add(raw)

    def _note_predictor(self, step: Transformer) -> None:
        featurizes = step.name.startswith("TreeEnsembleFeaturization")
        slots = self._slots(step.get("_featureDetachedColumn.Name" if featurizes else "FeatureColumnName"))
        for path in ensembles(step, "Model") if slots else ():
            members = ("SplitFeatures", "RawThresholds", "CategoricalSplit", "NumNodes")
            trees = zip(*(step.get(f"{path}.Trees.*.{member}") for member in members), strict=True)
            splits = (
                (features[node], thresholds[node])
                for features, thresholds, categorical, count in trees
                for node in range(count)
                if not categorical[node]
            )
            self._note_cuts(slots, splits)
        if "<Gam" in step.name:
            model = "Model.SubModel" if step.kind("Model") == "Calibrated" else "Model"
            shapes = zip(
                *(step.get(f"{model}._{m}") for m in ("shapeToInputMap", "binUpperBounds")), strict=True
            )
            self._note_cuts(slots, ((slot, cut) for slot, bounds in shapes for cut in bounds[:-1]))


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
