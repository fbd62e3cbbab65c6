"""A program under construction: its cells, its constants and its kernels, and the rules that add those."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from bridge import ir
from bridge.ir.tensors import Array
from bridge.managed.fields import Place, encoded, ints
from bridge.managed.values import BANKS, Cells, Fixed, Items, Value, bank_of, dtype_of, held, lacks

Rule = TypeVar("Rule", bound=Callable[..., Any])
RULES: dict[Any, Callable[..., Any]] = {}
"""For an operator's name or an operation's class, what adds it to a Program and gives its results.

The rule takes the Program, an operation if it is for one, the inputs, and as keywords the attributes.
"""
Result = tuple[ir.DataType, Sequence[int] | None]
"""The type and the shape of a kernel's result. A list has the shape None."""

# A block is an odd number of cache lines, so that one row's cells do not compete for one place in the cache.
_BLOCKS, _BLOCK_CELLS, _MOST_CELLS = (136, 72, 24, 8), 2**16, 2**26


def lowers(*keys: Any) -> Callable[[Rule], Rule]:
    def declare(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(keys, rule))
        return rule

    return declare


@dataclass(frozen=True)
class _Kernel:
    fields: list[bytes]
    reads: list[Any]
    writes: list[Place]


class Program:
    """
    Attributes:
        opset: That of the graph's standard operators.
        ml_opset: That of its operators from ai.onnx.ml.
        notes: What a rule has noted about a value, by its `key`.
    """

    def __init__(self, opset: int, ml_opset: int = 2) -> None:
        self.opset, self.ml_opset, self.notes = opset, ml_opset, dict[Any, Any]()
        self._cells, self._lists = Counter[str](), Counter[str]()
        self._constants: list[tuple[Place, Array]] = []
        self._kernels: list[_Kernel] = []
        self._known: dict[Any, Any] = {}

    def __call__(self, op_type: str, *inputs: Any, **attributes: Any) -> Any:
        """Add an operator. A plain number gets the type of the last input that has one."""
        if op_type not in RULES:
            lacks(f"the operator {op_type}")
        typed = [one for one in inputs if isinstance(one, np.ndarray | Cells | Items)]
        dtype = dtype_of(typed[-1]).numpy() if typed else None
        given = (np.asarray(one, dtype) if isinstance(one, int | float | str) else one for one in inputs)
        return RULES[op_type](self, *given, **attributes)

    def new(self, dtype: ir.DataType, shape: Sequence[int] | None) -> Cells | Items:
        bank = bank_of(dtype)
        if shape is None:
            self._lists[bank] += 1
            return Items(dtype, self._lists[bank] - 1)
        start, self._cells[bank] = self._cells[bank], self._cells[bank] + math.prod(shape)
        if self._cells[bank] > _MOST_CELLS:
            lacks(f"over {_MOST_CELLS:,} numbers for one row")
        return Cells(dtype, np.arange(start, self._cells[bank]).reshape(shape))

    def cells(self, value: Fixed) -> Cells:
        """A constant gets cells too."""
        if isinstance(value, Cells):
            return value
        items, dtype = held(value), dtype_of(value)
        if (key := _digest(encoded([bank_of(dtype), items]))) not in self._known:
            self._known[key] = self.new(dtype, items.shape)
            self._constants.append((self.place(self._known[key]), items))
        return Cells(dtype, self._known[key].at.reshape(value.shape))

    def place(self, value: Value) -> Place:
        """Where a kernel finds the value. Cells that do not lie in one run are copied into one."""
        bank = bank_of(dtype_of(value))
        if isinstance(value, Items):
            return Place(bank, value.number, -1)
        at = (cells := self.cells(value)).at.ravel()
        firsts = np.flatnonzero(np.diff(at, prepend=-2) != 1)
        if len(firsts) > 1:
            runs = ints(at[firsts]), ints(np.diff(firsts, append=len(at)))
            at = self.emit("Move", bank, "Copy", *runs, gives=(cells.dtype, at.shape), reads=[cells]).at
        return Place(bank, int(at[0]) if len(at) else 0, len(at))

    def key(self, value: Value) -> Any:
        """Equal keys mean the same items."""
        if isinstance(value, Cells):
            return bank_of(value.dtype), value.at.tobytes()
        return (bank_of(value.dtype), value.number) if isinstance(value, Items) else id(value)

    def emit(self, *fields: Any, gives: Result, reads: Sequence[Cells] = ()) -> Any:
        """Add a kernel, and give its result. See `emit_all`."""
        return self.emit_all(*fields, gives=[gives], reads=reads)[0]

    def emit_all(self, *fields: Any, gives: Sequence[Result], reads: Sequence[Cells] = ()) -> list[Any]:
        """Add a kernel, unless the same one is there. The places of its results follow its `fields`.

        `reads` are the cells that it reads besides the Places among its fields.
        """
        parts = [*encoded(fields)]
        if (
            key := (_digest(parts), *((bank_of(d), s and math.prod(s)) for d, s in gives))
        ) not in self._known:
            self._known[key] = [self.new(*result) for result in gives]
            writes = [*map(self.place, self._known[key])]
            self._kernels.append(_Kernel([*parts, *encoded(writes)], [*_places(fields), *reads], writes))
        return [
            Items(dtype, made.number) if shape is None else Cells(dtype, made.at.reshape(shape))
            for made, (dtype, shape) in zip(self._known[key], gives, strict=True)
        ]

    def finished(self, ports: Sequence[Any]) -> bytes:
        """`ports` are the fields of the inputs and the outputs. What no port needs is left out."""
        used = {bank: np.zeros(self._cells[bank] + self._lists[bank], bool) for bank in BANKS}

        def marks(where: Place | Cells) -> tuple[Array, Any]:
            if isinstance(where, Cells):
                return used[bank_of(where.dtype)], where.at
            is_list = where.length < 0
            return used[where.bank], -1 - where.start if is_list else slice(
                where.start, where.start + where.length
            )

        def is_used(where: Place) -> bool:
            flags, at = marks(where)
            return where.length == 0 or bool(flags[at].any())

        kept, places = list[_Kernel](), [*_places(ports)]
        for kernel in [_Kernel([], places, [Place("long", 0, 0)]), *reversed(self._kernels)]:
            if any(map(is_used, kernel.writes)):
                kept.append(kernel)
                places += [where for where in (*kernel.writes, *kernel.reads) if isinstance(where, Place)]
                for flags, at in map(marks, kernel.reads):
                    flags[at] = True
        layouts = []
        for bank, kind in zip(BANKS, (np.float64, np.int64, object), strict=True):
            own = [
                (where, items) for where, items in self._constants if where.bank == bank and is_used(where)
            ]
            at = np.concatenate([[], *(where.start + np.arange(where.length) for where, _ in own)])
            items = np.concatenate([np.empty(0, kind), *(items for _, items in own)])
            layouts.append((self._cells[bank], self._lists[bank], ints(at), items))
        head = encoded(
            (*ports, self._block(any(where.length < 0 for where in places)), *layouts, len(kept) - 1)
        )
        return b"".join([*head, *(part for kernel in reversed(kept) for part in kernel.fields)])

    def _block(self, has_lists: bool) -> int:
        """How many rows run in step: as many as fit into the processor's cache."""
        size = self._cells.total()
        if has_lists or size > 2 * _BLOCK_CELLS:
            return 1
        return next((rows for rows in _BLOCKS if rows * size <= _BLOCK_CELLS), _BLOCKS[-1])


def _places(fields: Iterable[Any]) -> Iterator[Place]:
    for field in fields:
        yield from _places(field) if isinstance(field, tuple) else [field] * isinstance(field, Place)


def _digest(parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()
