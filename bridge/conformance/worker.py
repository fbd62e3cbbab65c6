"""A child process that takes calls, so that a native crash or a hang costs only the call.

The child is a fresh interpreter. .NET does not survive a fork, and multiprocessing's spawn would run
the caller's main script again.
"""

import faulthandler
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, Generic, TypeVar, cast

from bridge.errors import BridgeError, RunError, SetupError

T = TypeVar("T")
S = TypeVar("S")

_START_SECONDS = 120.0
_GRACE_SECONDS = 5.0
_LAST_WORDS_BYTES = 1000

# The pipes leave descriptors 0 and 1 before any import, so that nothing a library prints can reach them.
_BOOTSTRAP = """
import os
pipes = os.dup(0), os.dup(1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
from bridge.conformance.worker import serve
serve(*pipes)
"""


@dataclass(frozen=True)
class Lost:
    """In place of an answer: the child died, or was killed for taking too long."""

    timed_out: bool
    detail: str


class Worker(Generic[S]):
    """Makes one call at a time in a child, which is started on demand and again after each loss.

    Each new child runs `setup` first, on a clock of its own. Calls and answers must pickle.
    """

    def __init__(self, name: str, setup: Callable[[], S]) -> None:
        self.setup_result: S | None = None
        self._name = name
        self._setup = setup
        self._child: _Child | None = None
        self._closed = False
        self._lock = threading.Lock()

    def call(self, function: Callable[[], T], timeout: float) -> T | Lost:
        """Return what `function` returns, or raise its error. A child that cannot start is a SetupError."""
        answer = (self._child or self._start()).call(function, timeout)
        if self._child and not self._child.alive:
            self._discard()
        return answer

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
            answer = child.call(self._setup, _START_SECONDS)
            if isinstance(answer, Lost):
                raise RunError(answer.detail)
        except BaseException as error:
            self._discard()
            if isinstance(error, RunError):
                raise SetupError(f"{self._name} did not start: {error}") from error
            raise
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
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (closed in close)
        self._timed_out = False
        # A killed .NET process would leave its diagnostics sockets in the temp folder.
        env = {"DOTNET_EnableDiagnostics": "0", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=env,
            )
        except OSError as error:
            self._log.close()
            raise SetupError(f"cannot start a worker process with {sys.executable}: {error}") from error
        self._requests = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)

    @property
    def alive(self) -> bool:
        return not self._timed_out and self._process.poll() is None

    def call(self, function: Callable[[], T], timeout: float) -> T | Lost:
        request = pickle.dumps(function)
        log_start = self._log.tell()
        clock = threading.Timer(timeout, self._time_out)
        clock.daemon = True
        clock.start()
        try:
            pickle.dump((request, timeout), self._requests)
            self._requests.flush()
            value, error = pickle.load(self._answers)
        except (EOFError, OSError, pickle.UnpicklingError):
            return self._lost(timeout, log_start)
        finally:
            clock.cancel()
            clock.join()
        if error is not None:
            raise error
        return cast(T, value)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        with suppress(OSError):  # Closing flushes what a dead child did not read.
            self._requests.close()
        self._answers.close()
        self._log.close()

    def _time_out(self) -> None:
        self._timed_out = True
        self.kill()

    def _lost(self, timeout: float, log_start: int) -> Lost:
        code = self._process.wait()
        if self._timed_out:
            return Lost(timed_out=True, detail=f"no answer within {timeout:g} s")
        self._log.seek(log_start)
        last_words = self._log.read(_LAST_WORDS_BYTES).decode(errors="replace").strip()
        return Lost(timed_out=False, detail=f"the process {_fate(code)}\n{last_words}".strip())


def _fate(code: int) -> str:
    if code < 0:
        names = {member.value: member.name for member in signal.Signals}
        return f"was killed by {names.get(-code, f'signal {-code}')}"
    # Windows reports a native fault as a status such as 0xC0000005.
    return f"exited with code {code:#X}" if code > 255 else f"exited with code {code}"


def serve(requests: int, answers: int) -> None:
    """The child's side: answer calls for as long as the parent lives."""
    # Ctrl-C reaches the whole process group. It is the parent's to act on, and no crash.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    inbox: queue.SimpleQueue[tuple[bytes, float]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    with open(answers, "wb") as stream:
        while True:
            request, timeout = inbox.get()
            # This ends an orphan that hangs holding the GIL, which _listen cannot.
            faulthandler.dump_traceback_later(timeout + _GRACE_SECONDS, exit=True)
            answer = _answer(request)
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(answer, stream)
            stream.flush()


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
