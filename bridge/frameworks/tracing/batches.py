"""Questions about all rows at once, as in `if X.isna().any().any(): raise`. See `branches._for_each_row`."""

from typing import Any, NoReturn

from bridge.frameworks.tracing.objects import Cell, Symbolic, Traced
from bridge.frameworks.tracing.trace import ANY_ROW, OTHER_ROWS, STEP


class OfBatch(Symbolic):
    """The `any`, `all` or `sum` over all rows of some flags. A sum can only be compared with 0."""

    def __init__(self, flags: Traced, name: str, is_negated: bool = False) -> None:
        self.trace, self.kind = flags.trace, OfBatch
        self._flags, self._name, self._is_negated = flags, name, is_negated
        self._refusal = flags.trace.worded(OTHER_ROWS, name)

    def needs_values(self, *_: Any, **__: Any) -> NoReturn:
        self.trace.refusal = self.trace.refusal or self._refusal
        raise self.trace.refusal

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "values":
            return self
        is_same = name == self._name or (name, self._name) == ("any", "sum")
        return (
            (lambda: OfBatch(self._flags, name)) if is_same and not self._is_negated else self.needs_values()
        )

    def __array_function__(self, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return self.needs_values() if len(args) > 1 or kwargs else self.__getattr__(original.__name__)()

    def _counted(self, other: Any, is_negated: bool) -> "OfBatch":
        is_zero = self._name == "sum" and isinstance(other, int) and other == 0
        return OfBatch(self._flags, "any", is_negated) if is_zero else self.needs_values()

    def __gt__(self, other: Any) -> "OfBatch":
        return self._counted(other, False)

    def __eq__(self, other: Any) -> Any:
        return self._counted(other, True)

    __ne__ = __gt__  # type: ignore[assignment]
    __hash__ = __iter__ = __getitem__ = __array_ufunc__ = __array__ = __float__ = __int__ = needs_values

    def __bool__(self) -> bool:
        flags, is_any, path = self._flags, self._name != "all", self.trace.path
        flags = flags if flags.cells.ndim == 1 else flags.any(axis=1) if is_any else flags.all(axis=1)
        cell = Cell(self.trace, self.trace.cells(flags.terms())[0, 0] // STEP * STEP + ANY_ROW)
        path.of_batches[cell.number] = is_any, self._refusal
        return bool(path.decide(cell)) != self._is_negated


for _name in "add radd sub rsub mul rmul truediv rtruediv lt le ge".split():  # noqa: SIM905
    setattr(OfBatch, f"__{_name}__", OfBatch.needs_values)
