"""What will hurt when a model is used from C#, beyond the types of its inputs and outputs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from bridge import ir
from bridge.engines import releases
from bridge.errors import SetupError
from bridge.report.terminal import counted
from bridge.testdata.binding import listed

_BUILT_IN_LOCALES = ("C", "POSIX")
_STANDARD = ("", "ai.onnx", "ai.onnx.ml", "ai.onnx.preview.training", "ai.onnx.training")
_FIRST_STATE, _PASS_STATES = (
    5,
    ("Slice", "Split", "Gather", "Identity", "Cast", "Expand", "Squeeze", "Unsqueeze"),
)


def model_warnings(model: ir.Model, nodes: Sequence[ir.Node], ort_dir: Path | None) -> Iterator[str]:
    """`nodes` are all those of the model, with those of its subgraphs and functions."""
    yield from _too_new(model, ort_dir)
    yield from _fixed_batches(
        [value for value in model.graph.inputs if not value.is_initializer() and not _is_state(value)]
    )
    yield from _extensions(model, nodes)
    yield from _locales(nodes)
    if any((node.domain, node.op_type) == ("ai.onnx.ml", "ZipMap") for node in nodes):
        yield (
            "ZipMap gives one dictionary for each row, which is slow and awkward to read in C#: "
            "convert with the option zipmap=False, or apply bridge.passes.remove_zipmap"
        )


def _too_new(model: ir.Model, ort_dir: Path | None) -> Iterator[str]:
    wanted = {releases.IR_VERSION: model.ir_version}
    wanted |= {domain or "ai.onnx": version for domain, version in model.opset_imports.items()}
    if ort_dir is None and all(wanted.get(what, 0) <= most for what, most in releases.ALWAYS_LOADED.items()):
        return
    try:
        release, limits = releases.newest_loaded(wanted, ort_dir)
    except SetupError:
        if ort_dir is not None:
            raise
        yield "the model's opset or IR version may be too new for ONNX Runtime, and .NET is needed to check"
        return
    runtime = f"ONNX Runtime {release} in {ort_dir}" if ort_dir else f"the bundled ONNX Runtime {release}"
    for what, most in limits.items():
        subject = what if what == releases.IR_VERSION else f"opset {what}"
        yield (
            f"{subject} {wanted[what]} is too new for {runtime}, which loads up to {most}: "
            "export for an older one, or update Microsoft.ML.OnnxRuntime"
        )


def _fixed_batches(inputs: Sequence[ir.Value]) -> Iterator[str]:
    """An input of rank 1 may be a single vector, and an RNN's state has its batch on another axis."""
    shapes = {v.name or "": list(v.shape) for v in inputs if v.shape is not None and len(v.shape)}
    batch_names = {dims[0].value for dims in shapes.values() if not isinstance(dims[0], int)} - {None}
    by_size: dict[int, list[str]] = {}
    for name, (first, *others) in shapes.items():
        elsewhere = any(not isinstance(dim, int) and dim.value in batch_names for dim in others)
        if isinstance(first, int) and first > 0 and others and not elsewhere:
            by_size.setdefault(first, []).append(name)
    for size, names in by_size.items():
        yield (
            f"input{'s' * (len(names) > 1)} {listed(names)}: the batch size is fixed at {size}, so each call "
            f"must pass exactly {counted(size, 'row')}: export with a dynamic first axis to allow any number"
        )


def _is_state(value: ir.Value) -> bool:
    """Whether it is a recurrent layer's first state, whose first axis counts layers and directions."""
    return any(
        (node.op_type in ("RNN", "GRU", "LSTM") and place >= _FIRST_STATE)
        or (node.op_type in _PASS_STATES and place == 0 and any(map(_is_state, node.outputs)))
        for node, place in value.uses()
    )


def _extensions(model: ir.Model, nodes: Sequence[ir.Node]) -> Iterator[str]:
    needed: dict[str, dict[str, None]] = {}
    for node in nodes:
        is_built_in = node.domain in _STANDARD or node.domain.startswith(("com.microsoft", "com.ms."))
        is_extension = not is_built_in or node.domain == "com.microsoft.extensions"
        if is_extension and node.op_identifier() not in model.functions:
            needed.setdefault(node.domain, {})[node.op_type] = None
    for domain, operators in needed.items():
        remedy = (
            "add the package Microsoft.ML.OnnxRuntime.Extensions, and call RegisterOrtExtensions"
            if domain in ("ai.onnx.contrib", "com.microsoft.extensions")
            else "load their library with SessionOptions.RegisterCustomOpLibrary"
        )
        yield f"ONNX Runtime does not itself have {listed([*operators])}, of the domain {domain!r}: {remedy}"


def _locales(nodes: Sequence[ir.Node]) -> Iterator[str]:
    needed = [_locale(node) for node in nodes if node.op_type == "StringNormalizer"]
    for locale in dict.fromkeys(filter(None, needed)):
        yield (
            f"StringNormalizer needs the locale {locale!r}, which most containers lack: "
            "install it wherever the model runs, or write the model with `onnx-bridge export`"
        )


def _locale(node: ir.Node) -> str | None:
    """ONNX Runtime opens the locale unless the node is case-sensitive and has nothing to do."""
    settings = {name: attribute.value for name, attribute in node.attributes.items()}
    text = {name: v.decode(errors="replace") if isinstance(v, bytes) else v for name, v in settings.items()}
    is_idle = text.get("case_change_action", "NONE") == "NONE" and not settings.get("stopwords")
    locale = str(text.get("locale", "en_US.UTF-8"))
    return None if locale in _BUILT_IN_LOCALES or (is_idle and settings.get("is_case_sensitive")) else locale
