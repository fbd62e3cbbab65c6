"""Stopping runs: by RunOptions.terminate, and by Ctrl-C."""

import os
import signal
import socket
import threading
import weakref
from typing import Any

from bridge.dotnet.options import get_entry, set_entry, whole_number
from bridge.dotnet.wire import Handle, Operation, Request
from bridge.errors import InvalidTypeError


class RunOptions:
    """As onnxruntime.RunOptions. It pickles. Setting `terminate` stops its runs, from any thread."""

    __slots__ = ("_config", "_terminate", "log_severity_level", "log_verbosity_level", "logid")

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self._config: dict[str, str] = {}
        self._terminate = False

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, terminate: bool) -> None:
        self._terminate = bool(terminate)
        for run in _active():
            if terminate and run.options is self:
                _terminate(run.handle)

    def add_run_config_entry(self, key: str, value: str) -> None:
        set_entry(self._config, key, value)

    def get_run_config_entry(self, key: str) -> str:
        return get_entry(self._config, key)


class Run:
    """One run's own .NET RunOptions. It can be stopped for as long as this object lives."""

    def __init__(self, options: Any) -> None:
        """`options` is ours or onnxruntime's."""
        if not hasattr(options, "terminate") or not isinstance(getattr(options, "logid", None), str):
            raise InvalidTypeError(f"run_options is a RunOptions, got {type(options).__name__}")
        request = Request(Operation.RUN_OPTIONS)
        request.text(options.logid)
        request.words.append(whole_number("log_verbosity_level", options.log_verbosity_level, range(2**31)))
        request.words.append(whole_number("log_severity_level", options.log_severity_level, range(-1, 5)))
        request.pairs(options._config if isinstance(options, RunOptions) else {})
        self.options, self.handle = options, request.send().handle()
        self.on_main_thread = threading.current_thread() is threading.main_thread()
        _runs.add(weakref.ref(self, _runs.discard))
        if options.terminate:
            _terminate(self.handle)


_runs: set[weakref.ref[Run]] = set()
_wakeup: socket.socket | None = None
_watching = False


def _active() -> list[Run]:
    return [run for reference in _runs.copy() if (run := reference()) is not None]


def _terminate(handle: Handle | None) -> None:
    request = Request(Operation.TERMINATE)
    request.handle(handle)
    request.send()


def watch_for_ctrl_c() -> bool:
    """Python handles a signal only once a call returns, but notes it at once on its wakeup socket.

    A thread that waits there stops the main thread's run. If the program has such a socket already, it stays.
    False means that it must be asked again, on the main thread.
    """
    global _wakeup, _watching
    if _watching or threading.current_thread() is not threading.main_thread():
        return _watching
    _watching = True
    Request(Operation.MARK_MAIN_THREAD).send()
    reader, _wakeup = socket.socketpair()
    _wakeup.setblocking(False)
    if (theirs := signal.set_wakeup_fd(_wakeup.fileno(), warn_on_full_buffer=False)) != -1:
        signal.set_wakeup_fd(theirs)
        reader.close()
        return True
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_leave_wakeup)
    threading.Thread(target=_watch, args=(reader,), name="onnx-bridge Ctrl-C", daemon=True).start()
    return True


def _leave_wakeup() -> None:
    """A forked child's signals are not its parent's."""
    if _wakeup and (current := signal.set_wakeup_fd(-1)) not in (-1, _wakeup.fileno()):
        signal.set_wakeup_fd(current)


def _watch(reader: socket.socket) -> None:
    reader.settimeout(None)
    while numbers := reader.recv(64):
        # A handler of the program's own may mean to let the run finish.
        if signal.SIGINT in numbers and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            for handle in [None, *(run.handle for run in _active() if run.on_main_thread)]:
                _terminate(handle)
