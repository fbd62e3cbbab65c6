"""Python onnxruntime's InferenceSession, on .NET's."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from bridge import ir
from bridge.dotnet import host
from bridge.dotnet.binding import IOBinding
from bridge.dotnet.decode import read_data, read_python, read_type
from bridge.dotnet.feeds import Signature
from bridge.dotnet.models import check_shared, open_session, portable
from bridge.dotnet.options import (
    SessionOptions,
    choose_providers,
    disable_optimizers,
    snapshot,
    write_options,
)
from bridge.dotnet.owner import Owner
from bridge.dotnet.plans import Plan, plan_key
from bridge.dotnet.signature import ModelMetadata, NodeArg, read_metadata
from bridge.dotnet.statuses import with_status
from bridge.dotnet.stopping import Run, watch_for_ctrl_c
from bridge.dotnet.values import OrtValue
from bridge.dotnet.wire import Interrupted, Operation, Reply, Request
from bridge.errors import InvalidTypeError, InvalidValueError, MissingFileError
from bridge.ir.frames import is_frame

if TYPE_CHECKING:
    from concurrent.futures import Future

_MAX_PLANS = 64

Names = Iterable[str] | None
Feed = Mapping[str, Any] | Any
"""Inputs by name, or a DataFrame whose columns are named for them."""
Providers = Iterable[str | tuple[str, Mapping[str, Any]]] | None


class InferenceSession(Owner):
    """A model loaded into Microsoft.ML.OnnxRuntime.InferenceSession, which `.clr` gives.

    `model` is an ir.Model, a path, bytes or a ModelProto. Options are ours or onnxruntime's. Several threads
    may run one session at once, and it pickles with its model.
    """

    def __init__(
        self,
        model: "ir.Model | str | os.PathLike[str] | bytes | Any" = None,
        sess_options: Any = None,
        providers: Providers = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        path_or_bytes: Any = None,
        disabled_optimizers: Iterable[str] | None = None,
        enable_fallback: bool = True,
    ) -> None:
        """`path_or_bytes` is onnxruntime's name for `model`."""
        self._options, self._fallback = snapshot(sess_options), bool(int(enable_fallback))
        if disabled_optimizers is not None:
            disable_optimizers(self._options, disabled_optimizers)
        chosen = choose_providers(providers, provider_options, self._fallback)
        self._load(path_or_bytes if model is None else model, chosen)

    def _load(self, model: Any, providers: dict[str, dict[str, str]]) -> None:
        """Open the .NET session. If that fails, the one that was open stays."""
        request = Request(Operation.OPEN_SESSION)
        write_options(request, self._options, providers)
        try:
            check_shared(model, self._options._initializers)
            reply, self._model = open_session(request, model)
        except MissingFileError as error:
            raise with_status(MissingFileError, "NoSuchFile", *error.args) from None
        self._providers = providers
        handle = reply.handle()
        handle.roots = request.handles
        super().__init__(handle)
        self._signature = Signature(reply)
        self._plans: dict[tuple[Any, ...], Plan] = {}
        self._last_plan: Plan | None = None
        self._watched = watch_for_ctrl_c()

    def __reduce__(self) -> tuple[Any, ...]:
        self._open()
        return type(self), (portable(self._model), self._options, list(self._providers.items()))

    def get_inputs(self) -> list[NodeArg]:
        return list(self._signature.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._signature.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._signature.initializers)

    def get_modelmeta(self) -> ModelMetadata:
        return read_metadata(self._request(Operation.READ_METADATA).send())

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def set_providers(
        self, providers: Providers = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Load the model again, on other providers. A model that was given by its path is read again."""
        self._open()
        chosen = choose_providers(providers, provider_options, self._fallback)
        self._load(getattr(self._model, "path", self._model), chosen)

    def disable_fallback(self) -> None:
        """Make `set_providers` refuse a provider that is not available. A failed run is never retried."""
        self._fallback = False

    def enable_fallback(self) -> None:
        """Make `set_providers` leave out a provider that is not available, with a warning."""
        self._fallback = True

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: dict(settings) for name, settings in self._providers.items()}

    def get_session_options(self) -> SessionOptions:
        return snapshot(self._options)

    def end_profiling(self) -> str:
        """The path of the profile."""
        return self._request(Operation.END_PROFILING).send().text()

    def run(self, output_names: Names, input_feed: Feed, run_options: Any = None) -> list[Any]:
        """The named outputs, or with None all, as arrays (strings as str), lists, dicts and None.

        Inputs are anything that `ir.to_data` takes, or OrtValues. Arrays are never cast. No output shares
        memory with an input. A DataFrame feeds the inputs that are named for its columns.
        """
        handle, plan = self._handle, self._last_plan
        if plan is not None and handle is not None and run_options is None:
            if not self._watched:
                self._watched = watch_for_ctrl_c()
            try:
                if (outputs := plan.run(handle, output_names, input_feed)) is not None:
                    return outputs
            except Interrupted:  # as in _send
                pass
        if is_frame(input_feed):
            return self.run(output_names, self._signature.arrays(input_feed), run_options)
        key = None if run_options is not None else plan_key(output_names, input_feed)
        if key is not None and (earlier := self._plans.get(key)) and earlier is not plan:
            self._last_plan = earlier
            with suppress(Interrupted):
                if handle and (outputs := earlier.run(handle, output_names, input_feed)) is not None:
                    return outputs
        places = self._signature.places(output_names)
        request, run = self._prepare(places, input_feed, run_options)
        if key is not None and len(request.buffers) == len(input_feed):  # a string with a NUL adds a buffer
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            self._plans[key] = self._last_plan = Plan(request, output_names, input_feed, len(places))
        reply = _send(request, run)
        return [read_python(reply) for _ in places]

    def run_data(self, output_names: Names, input_feed: Feed, run_options: Any = None) -> list[ir.Data]:
        """`run`, with the outputs as IR data: strings as exact bytes, empty containers with their types."""
        places = self._signature.places(output_names)
        reply = _send(*self._prepare(places, input_feed, run_options))
        return [_completed(read_data(reply), self._signature.outputs[place].ir_type) for place in places]

    def run_with_ort_values(
        self, output_names: Names, input_dict_ort_values: Feed, run_options: Any = None
    ) -> list[OrtValue]:
        """`run`, with the outputs left in .NET."""
        places = self._signature.places(output_names)
        reply = _send(*self._prepare(places, input_dict_ort_values, run_options, keep=True))
        return [self._kept(reply, place) for place in places]

    def run_async(
        self,
        output_names: Names,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], object] | None = None,
        user_data: Any = None,
        run_options: Any = None,
    ) -> "Future[list[Any]]":
        """Check the call, and run it on a thread, which calls `callback(outputs, user_data, error or "")`.

        Arrays are copied first, so they may be reused at once. OrtValues are not.
        """
        from bridge.dotnet import background

        host.running()  # which refuses in a forked child, where the threads are gone
        places = self._signature.places(output_names)
        request, run = self._prepare(places, input_feed, run_options)
        request.copy_buffers()
        if run:
            run.on_main_thread = False

        def work() -> list[Any]:
            reply = _send(request, run)
            return [read_python(reply) for _ in places]

        return background.submit(
            work, lambda outputs, error: callback and callback(outputs, user_data, error)
        )

    def io_binding(self) -> IOBinding:
        return IOBinding(self._signature)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if not isinstance(iobinding, IOBinding) or iobinding._signature is not self._signature:
            raise InvalidTypeError("run_with_iobinding takes a binding from this session's io_binding()")
        bound = dict(iobinding._targets)
        if not bound:
            raise InvalidValueError("no output is bound: call bind_output first")
        places, targets = self._signature.places(bound), list(bound.values())
        reply = _send(
            *self._prepare(places, iobinding._inputs, run_options, True, targets if any(targets) else ())
        )
        iobinding._results = [t or self._kept(reply, place) for place, t in zip(places, targets, strict=True)]

    def _request(self, operation: Operation) -> Request:
        request = Request(operation)
        request.handle(self._open())
        return request

    def _prepare(
        self,
        places: list[int],
        feed: Feed,
        options: Any,
        keep: bool = False,
        targets: Sequence[OrtValue | None] = (),
    ) -> tuple[Request, Run | None]:
        request, run = self._request(Operation.RUN), None if options is None else Run(options)
        request.handle(run.handle if run else None)
        request.words.append(keep)
        self._signature.write(request, places, feed, targets)
        watch_for_ctrl_c()
        return request, run

    def _kept(self, reply: Reply, place: int) -> OrtValue:
        handle, present = reply.handle(), reply.word()
        return OrtValue(
            handle, read_type(reply, of_value=True) if present else self._signature.outputs[place].ir_type
        )


def _send(request: Request, run: Run | None) -> Reply:
    """`run` is only held, so that it can be stopped."""
    try:
        return request.send()
    except Interrupted:  # by a Ctrl-C that came before this run, or KeyboardInterrupt would have been raised
        return request.send()


def _completed(data: ir.Data, declared: ir.Type) -> ir.Data:
    """ONNX Runtime has no wrapper for an optional, so the model's signature tells that one is meant."""
    if not isinstance(declared, ir.OptionalType):
        return data
    return ir.Optional(None if isinstance(data, ir.Optional) else data, declared.elem_type)
