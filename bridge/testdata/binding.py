"""Values held against the graph's inputs and outputs."""

import collections.abc
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from bridge import ir
from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.frames import frame_arrays, is_frame
from bridge.names import match
from bridge.testdata.case import DataSet
from bridge.testdata.layout import DATA_SET
from bridge.testdata.raw import GivenRaw, bind_raw

Values = Mapping[str, object] | collections.abc.Sequence[object]

_SHOWN_NAMES = 8


@dataclass(frozen=True)
class Side:
    """The inputs or the outputs of a graph."""

    role: Literal["input", "output"]
    types: dict[str, ir.Type | None]
    positions: list[str]
    """The names that values without a name go to, in order. Inputs that have an initializer are not here."""

    @property
    def required(self) -> list[str]:
        """The names that must have a value. Any output may be left out."""
        inputs = self.positions if self.role == "input" else []
        return [name for name in inputs if not isinstance(self.types[name], ir.OptionalType)]

    def named(self, name: str | None) -> str | None:
        """The graph's name that is `name` but for letter case and punctuation, or None."""
        return match([name], self.types)[0] if name else None

    def check(self, name: str, data: ir.Data) -> None:
        """Raise unless the graph allows `data`. Outputs' dimensions pass: exporters declare false ones."""
        declared = self.types[name]
        if not ir.conforms(data.type, declared, dims=False):
            raise InvalidTypeError(self._mismatch(name, data.type))
        if self.role == "input" and (misfit := _misfit(data, declared)) is not None:
            inside = "" if misfit is data else f" that holds {misfit.type}"
            raise InvalidValueError(self._mismatch(name, data.type) + inside)

    def complete(self, values: dict[str, ir.Data]) -> dict[str, ir.Data]:
        """`values` in the graph's order, with an empty optional for each optional input left out."""
        if self.role == "output":
            if not values:
                raise InvalidValueError("there is no expected output, so nothing would be checked")
            return {name: values[name] for name in self.types if name in values}
        complete: dict[str, ir.Data] = {}
        for name in self.positions:
            declared = self.types[name]
            if name in values:
                complete[name] = values[name]
            elif isinstance(declared, ir.OptionalType):
                complete[name] = ir.Optional(None, declared.elem_type, name)
            else:
                raise InvalidValueError(f"input {name!r} is missing: the model takes {declared}")
        return complete | {name: values[name] for name in self.types if name in values}

    def wrong_count(self, count: int) -> str:
        return (
            f"the model has {len(self.positions)} {self.role}(s) ({listed(self.positions)}), got {count}; "
            f"to give other than one for each, give each the name of its {self.role}"
        )

    def _mismatch(self, name: str, found: ir.Type) -> str:
        verb = "takes" if self.role == "input" else "gives"
        return f"{self.role} {name!r}: the model {verb} {self.types[name]}, got {found}"


def sides(model: ir.Model) -> tuple[Side, Side]:
    """The model's inputs and its outputs."""
    if not isinstance(model, ir.Model):
        raise InvalidTypeError(f"expected an ir.Model, got {type(model).__name__}: see serde.from_proto")
    graph = model.graph
    inputs = {value.name or "": value.type for value in graph.inputs}
    outputs = {value.name or "": value.type for value in graph.outputs}
    return (
        Side("input", inputs, [name for name in inputs if name not in graph.initializers]),
        Side("output", outputs, [value.name or "" for value in graph.outputs]),
    )


def listed(names: Iterable[str]) -> str:
    quoted = list(map(repr, names))
    return ", ".join(quoted[:_SHOWN_NAMES] + (["..."] if len(quoted) > _SHOWN_NAMES else [])) or "none"


def _misfit(data: ir.Data, declared: ir.Type | None) -> ir.Data | None:
    """The first tensor in `data` that has other dimensions than declared."""
    match data, declared:
        case ir.Sequence(), ir.SequenceType(inner):
            misfits = (_misfit(element, inner) for element in data)
            return next((misfit for misfit in misfits if misfit is not None), None)
        case ir.Optional(value=value), ir.OptionalType(inner) if value is not None:
            return _misfit(value, inner)
        case ir.Map(values=ir.Sequence() as values), ir.MapType(_, inner):
            return _misfit(values, ir.SequenceType(inner))
        case ir.Tensor() | ir.SparseTensor(), _ if not ir.conforms(data.type, declared):
            return data
    return None


def bind(
    model: ir.Model,
    inputs: Values | Any,
    outputs: Values | Any,
    name: str = f"{DATA_SET}_0",
    *,
    raw: GivenRaw | None = None,
) -> DataSet:
    """Make a data set, checked against `model` as its files would be.

    `inputs` and `outputs` are each a dict by name, or a list in the graph's order without the inputs
    that have an initializer. Their values are ir data, or whatever `ir.to_data` takes. Either may also be a
    DataFrame whose columns are named for the inputs or outputs. `raw` gives the files that the inputs were
    made from: for each name, the content as bytes, or a Path to read it from.
    """
    input_side, output_side = sides(model)
    files = {} if raw is None else bind_raw(raw)
    return DataSet(name, bind_side(input_side, inputs), bind_side(output_side, outputs), files)


def bind_side(side: Side, given: Values | Any) -> dict[str, ir.Data]:
    if is_frame(given):
        given = frame_arrays(given, side.types, side.required, side.role)
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif not isinstance(given, list | tuple):
        raise InvalidTypeError(
            f"the {side.role}s are a dict or a list, or a DataFrame, got {type(given).__name__}"
        )
    elif given and len(given) != len(side.positions):
        raise InvalidValueError(side.wrong_count(len(given)))
    else:
        pairs = list(zip(side.positions, given, strict=False))
    values = {}
    for name, value in pairs:
        if name not in side.types:
            raise InvalidValueError(f"the model has no {side.role} {name!r}, only {listed(side.types)}")
        try:
            values[name] = ir.to_data(value, side.types[name])
        except (InvalidTypeError, InvalidValueError) as error:
            raise type(error)(f"{side.role} {name!r}: {error}") from None
        side.check(name, values[name])
    return side.complete(values)
