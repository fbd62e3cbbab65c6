"""A child process that takes calls, so that a native crash or a hang costs only the call.

The child is a fresh interpreter. .NET does not survive a fork, and multiprocessing's spawn would run
the caller's main script again.
"""

import faulthandler
import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, Generic, TypeVar, cast

from bridge.errors import BridgeError, RunError, SetupError

T = TypeVar("T")
S = TypeVar("S")

_START_SECONDS = 120.0
_GRACE_SECONDS = 5
_TICK_SECONDS = 0.1
_LAST_WORDS_BYTES = 1000
_NO_ERROR_DIALOGS = 0x8003  # SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX and SEM_NOOPENFILEERRORBOX
_SETTINGS = {
    "DOTNET_EnableDiagnostics": "0",  # A killed .NET process would leave its sockets in the temp folder.
    "DOTNET_TieredPGO": "0",  # Few workers live long enough to gain from compiling hot code twice.
    "OPENBLAS_NUM_THREADS": "1",  # numpy would start a thread for each core, which spins.
}

# The pipes leave descriptors 0 and 1 before any import, so that nothing a library prints can reach them.
_BOOTSTRAP = """
import os, sys
pipes = os.dup(0), os.dup(1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
from bridge.worker import serve
serve(*pipes, int(sys.argv.pop()))
"""


@dataclass(frozen=True)
class Lost:
    """Stands in for a call's result when the child died, or was killed for taking too long."""

    timed_out: bool
    detail: str


class Worker(Generic[S]):
    """Makes calls, one after another, in a child, which is started on demand and again after each loss.

    Each new child first runs `setup`, which has its own time limit. Calls and results must pickle.
    """

    def __init__(self, name: str, setup: Callable[[], S]) -> None:
        self.setup_result: S | None = None
        self._name = name
        self._setup = setup
        self._child: _Child | None = None
        self._closed = False
        self._lock = threading.Lock()

    def call_each(self, functions: Sequence[Callable[[], T]], timeout: float) -> list[T | Lost]:
        """Call the functions in order, each within `timeout` seconds, and return their results.

        All are sent ahead, so that the child never waits for us. A function's error is raised here,
        and a child that cannot start is a SetupError.
        """
        answers: list[T | Lost] = []
        try:
            while len(answers) < len(functions):
                if self._child and self._child.has_ended():  # While idle, which is no fault of this call.
                    self._discard()
                child = self._child or self._start()
                answers += child.call_each(functions[len(answers) :], timeout)
                if child.lost:
                    self._discard()
        except BaseException:
            self._discard()  # Answers that are still on their way must not reach a later call.
            raise
        return answers

    def start(self) -> None:
        """Start the child now, if there is none, and raise what its `setup` raises."""
        try:
            if not self._child:
                self._start()
        except BaseException:
            self._discard()
            raise

    def interrupt(self) -> None:
        """Kill the child and start no other. This is the one method that any thread may call."""
        with self._lock:
            self._closed = True
            if self._child:
                self._child.kill()

    def close(self) -> None:
        """Return once the child is gone."""
        self.interrupt()
        self._discard()

    def _start(self) -> "_Child":
        with self._lock:
            if self._closed:
                raise RunError(f"{self._name} is closed")
            child = self._child = _Child()
        try:
            (answer,) = child.call_each([self._setup], _START_SECONDS)
            if isinstance(answer, Lost):
                raise RunError(answer.detail)
        except RunError as error:
            raise SetupError(f"{self._name} did not start: {error}") from error
        self.setup_result = answer
        return child

    def _discard(self) -> None:
        with self._lock:
            child, self._child = self._child, None
        if child:
            child.close()


class _Child:
    """One process, with its pipes and a log of what it prints."""

    def __init__(self) -> None:
        try:
            self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed in close)
        except OSError as error:
            raise SetupError(f"cannot make a temporary file for a worker process: {error}") from error
        self.lost = False
        self._timed_out = False
        self._deadline = math.inf
        self._clock = threading.Lock()
        env = {**_SETTINGS, **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        env["PYTHONIOENCODING"] = "utf-8:backslashreplace"  # The log is read as UTF-8 on every system.
        python, flags = sys.executable, 0
        if sys.platform == "win32":
            # A venv's python.exe only starts the real one, which would hold its files after we had waited.
            if python != (base := getattr(sys, "_base_executable", python)):
                env["__PYVENV_LAUNCHER__"], python = python, base
            flags = subprocess.CREATE_NO_WINDOW  # A program without a console would open one for each child.
        # Nothing is sent through this pipe. The child watches for our end to close.
        theirs, ours = os.pipe()
        self._lifeline = open(ours, "wb")  # noqa: SIM115 (closed in close)
        try:
            self._process = subprocess.Popen(
                [python, "-P", "-c", _BOOTSTRAP, str(theirs)],
                pass_fds=[theirs] if sys.platform == "linux" else [],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=env,
                creationflags=flags,
            )
        except OSError as error:
            self._log.close()
            self._lifeline.close()
            raise SetupError(f"cannot start a worker process with {sys.executable}: {error}") from error
        finally:
            os.close(theirs)
        self._requests = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)
        threading.Thread(target=self._watch, daemon=True).start()

    def call_each(self, functions: Sequence[Callable[[], T]], timeout: float) -> Iterator[T | Lost]:
        """Yield answers in order, until all have come or the child is lost."""
        self._allow(timeout)
        with suppress(OSError):  # A dead child shows when its answer is read.
            self._requests.write(b"".join(pickle.dumps((pickle.dumps(call), timeout)) for call in functions))
            self._requests.flush()
        for _ in functions:
            try:
                value, error = _receive(self._answers)
            except (EOFError, OSError, pickle.UnpicklingError):
                yield self._loss(timeout)
                return
            self._allow(timeout)
            if error is not None:
                raise error
            yield cast(T, value)
            if self.lost:  # It answered just as it was killed, which is no fault of the next call.
                return
        self._allow(math.inf)

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        with suppress(OSError):  # Closing flushes what a dead child did not read.
            self._requests.close()
        self._answers.close()
        self._lifeline.close()
        self._log.close()

    def _allow(self, seconds: float) -> None:
        with self._clock:
            self._deadline = time.monotonic() + seconds
            self.lost |= self._timed_out

    def _watch(self) -> None:
        while self._process.poll() is None:
            time.sleep(_TICK_SECONDS)
            with self._clock:
                if time.monotonic() > self._deadline:
                    self._timed_out = True
                    self.kill()

    def _loss(self, timeout: float) -> Lost:
        self.lost = True
        code = self._process.wait()
        if self._timed_out:
            return Lost(timed_out=True, detail=f"no answer within {timeout:g} s")
        self._log.seek(0)
        # On Windows, ONNX Runtime logs in UTF-16, which puts a NUL after each ASCII character.
        printed = self._log.read(_LAST_WORDS_BYTES).replace(b"\0", b"")
        last_words = printed.decode(errors="replace").replace("\r\n", "\n").strip()
        return Lost(timed_out=False, detail=f"the process {_fate(code)}\n{last_words}".strip())


def _receive(stream: IO[bytes]) -> Any:
    """Read one answer. On Windows, Ctrl-C ends no read from a pipe, so there another thread reads."""
    if sys.platform != "win32" or threading.current_thread() is not threading.main_thread():
        return pickle.load(stream)
    from concurrent.futures import Future, wait  # Not above: it would slow the start of every child.

    answer: Future[Any] = Future()

    def read() -> None:
        try:
            answer.set_result(pickle.load(stream))
        except Exception as error:  # It is raised again below.
            answer.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    while not answer.done():
        wait([answer], _TICK_SECONDS)
    return answer.result()


def _fate(code: int) -> str:
    if code < 0:
        names = {member.value: member.name for member in signal.Signals}
        return f"was killed by {names.get(-code, f'signal {-code}')}"
    # Windows reports a native fault as a status such as 0xC0000005.
    return f"exited with code 0x{code:X}" if code > 255 else f"exited with code {code}"


def serve(requests: int, answers: int, lifeline: int) -> None:
    """The child's side: answer calls for as long as the parent lives."""
    # Ctrl-C reaches the whole process group. It is the parent's to act on, and no crash.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _die_with_parent(lifeline)
    if sys.platform == "win32":
        import ctypes

        # A crash would wait for someone to close a dialog, and so be taken for a hang.
        ctypes.windll.kernel32.SetErrorMode(_NO_ERROR_DIALOGS)
    inbox: queue.SimpleQueue[tuple[bytes, float]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    with open(answers, "wb") as stream:
        while True:
            request, timeout = inbox.get()
            # The log holds what one call printed, to quote if it is the last.
            if os.lseek(2, 0, os.SEEK_CUR):
                os.ftruncate(2, os.lseek(2, 0, os.SEEK_SET))
            _die_after(math.ceil(timeout) + _GRACE_SECONDS)
            answer = _answer(request)
            _die_after(0)
            pickle.dump(answer, stream)
            stream.flush()


def _die_with_parent(lifeline: int) -> None:
    """Have Linux end us with SIGIO when the pipe closes, even in native code that holds the GIL."""
    if sys.platform == "linux":
        import fcntl

        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _die_after(seconds: int) -> None:
    """End an orphan that hangs holding the GIL, as _listen cannot. 0 takes it back."""
    if sys.platform != "win32":
        signal.alarm(seconds)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)  # Its thread needs no GIL.
    else:
        faulthandler.cancel_dump_traceback_later()


def _listen(requests: int, inbox: queue.SimpleQueue[tuple[bytes, float]]) -> None:
    """Queue requests. The pipe ends when the parent does, however it dies, and then so do we."""
    try:
        with open(requests, "rb") as stream:
            while True:
                inbox.put(pickle.load(stream))
    finally:
        os._exit(0)


def _answer(request: bytes) -> tuple[Any, BridgeError | None]:
    try:
        return pickle.loads(request)(), None
    except BridgeError as error:
        return None, error
    except Exception as error:  # Foreign exceptions, such as .NET's, need not pickle.
        return None, RunError(f"{type(error).__name__}: {error}")
