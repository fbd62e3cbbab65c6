"""The settings of one run of `validate` or `export`."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

from bridge.compare import Tolerance
from bridge.engines import pool
from bridge.errors import InvalidValueError
from bridge.files import StrPath
from bridge.testdata.writer import check_folder
from bridge.validation.choice import UsersExport
from bridge.validation.comparison import DEFAULT_BATCH_SIZE

_DEFAULT = Tolerance(rtol=1e-4, atol=1e-5)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The default of each keyword, and the checks of their values. keywords.py says what they mean."""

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
    on_rows: Callable[[int], object] | None = None
    columns: Sequence[str] | None = None
    outputs: Sequence[str] | None = None
    all_outputs: bool = False
    opset: int | None = None
    plain_names: bool = False
    onnx: UsersExport | None = None
    tolerance: Tolerance = field(init=False)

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
