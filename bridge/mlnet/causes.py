"""Names the known defect of ML.NET's exporter that a faulty stage's settings and differing rows show."""

from collections.abc import Iterator

import numpy as np

from bridge.errors import UnsupportedError
from bridge.mlnet.converters.catalog import converter_of
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.step import Evidence
from bridge.mlnet.runtime import Chain
from bridge.validation import Verdict
from bridge.validation.faulty_stage import StageFault


def explain(chain: Chain, fault: StageFault) -> str:
    """Return the known cause of a fault in the last stage of `chain`, with its workaround, or ""."""
    steps = [Evidence(own, fault.rows, fault.detail) for i, own in chain.by_step() if i == fault.stage.index]
    try:
        with np.errstate(all="ignore"):  # The rows may hold NaN and infinities.
            return next(_causes([(converter_of(step.name), step) for step in steps], fault), "")
    except UnsupportedError as error:
        return f"The cause is unknown, because {error}."


def _causes(steps: list[tuple[Converter, Evidence]], fault: StageFault) -> Iterator[str]:
    if fault.dropped:
        yield from (cause for kind, step in steps for cause in kind.omitted(step))
        unwritten = (kind for kind, step in steps if step.made and type(kind).convert is Converter.convert)
        remedy = next((kind.workaround for kind in unwritten), "Use `onnx-bridge export`, which writes it.")
        yield f"ML.NET cannot export this stage, and omits it and all before it. {remedy}"
    for kind, step in steps:
        if not fault.repaired:
            yield from _stock_defects(kind, step, fault.verdict)
        if fault.verdict is Verdict.DIFFERS:
            yield from kind.limits(step)


def _stock_defects(kind: Converter, step: Evidence, verdict: Verdict) -> Iterator[str]:
    match verdict:
        case Verdict.EXPORT_FAILED:
            if undefined := [column.name for column in step.chain.inputs if not column.dtype]:
                yield f"ONNX has no type for the input column {undefined[0]}. Drop it before training."
            yield from kind.failed_export(step)
        case Verdict.RUN_FAILED:
            # ONNX Runtime gives these errors no codes, and a graph that does not load leaves no rows.
            if "construct locale" in step.error:
                yield "StringNormalizer needs the en_US.UTF-8 locale. Install it wherever the model runs."
            if "Linear" in step.error and "more than 2 dimension" in step.error:
                yield (
                    "A one-hot column has an extra axis in the graph. "
                    "Put Concatenate between it and the trainer."
                )
            yield from kind.failed_run(step)
        case Verdict.AGREES_ROW_BY_ROW:
            yield from kind.wrong_batches(step)
        case Verdict.DIFFERS:
            yield from kind.wrong_rows(step)
