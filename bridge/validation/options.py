"""The settings that `validate` and `export` share."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields
from typing import Any

from bridge.compare import Tolerance
from bridge.engines import pool
from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.files import StrPath
from bridge.testdata.writer import check_folder
from bridge.validation.comparison import DEFAULT_BATCH_SIZE

_DEFAULT = Tolerance(rtol=1e-4, atol=1e-5)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword arguments of `validate` and `export`.

    Attributes:
        batch_size: The rows in one call. With 1, an export that is wrong only in batches is accepted.
        all_rows: Whether to run every row alone, even beyond the first 100,000.
        map: The field of the data that feeds a column, by name or by number.
        encoding: The encoding of a text file of data, such as utf-16 or cp1252.
        probe: By default, rows made from the model are checked too. True adds far extremes to them, and
            False leaves only the rows of the data.
        from_stage: The stage at which the export starts, by its number or name. The caller runs those before.
        rtol, atol: The tolerance for floats. By default it is 1e-4 and 1e-5, and never more than a thousandth
            of an output's spread. Giving either default, or more, lifts that limit.
        save_case: A folder for a test case that holds the Source's answers.
        ort_dir: A .NET build output folder, whose ONNX Runtime is used in place of ours.
        timeout: The seconds that an engine may take for one chunk of rows.
        executor: Takes the chunks of rows, in place of this process.
        on_rows: Is called with the number of rows in each chunk, once it has been checked.
    """

    batch_size: int = DEFAULT_BATCH_SIZE
    all_rows: bool = False
    map: Mapping[str, str] | None = None
    encoding: str = "utf-8"
    probe: bool | None = None
    from_stage: str | int | None = None
    rtol: float | None = None
    atol: float | None = None
    save_case: StrPath | None = None
    ort_dir: StrPath | None = None
    timeout: float = pool.DEFAULT_TIMEOUT
    executor: Executor | None = None
    on_rows: Callable[[int], object] = field(default=lambda _: None)
    tolerance: Tolerance = field(init=False)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        known = [option.name for option in fields(cls) if option.init]
        if unknown := [name for name in keywords if name not in known]:
            raise InvalidTypeError(f"there is no option {unknown[0]!r}, only {', '.join(known)}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        if self.batch_size < 1:
            raise InvalidValueError(f"the batch size must be at least 1, got {self.batch_size}")
        rtol = _DEFAULT.rtol if self.rtol is None else self.rtol
        object.__setattr__(
            self, "tolerance", Tolerance(rtol, _DEFAULT.atol if self.atol is None else self.atol)
        )
        pool.check_timeout(self.timeout)
        if self.save_case is not None:
            check_folder(self.save_case)

    @property
    def follows_spread(self) -> bool:
        return (self.rtol or 0) < _DEFAULT.rtol and (self.atol or 0) < _DEFAULT.atol
