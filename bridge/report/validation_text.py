"""A validation in words, for the terminal and for the other reports."""

from collections.abc import Iterator

from bridge.report.terminal import Headline, counted, listed_versions
from bridge.validation.results import Example, Findings, Shape, Validation, Verdict

PART_NAMES = {"data": "row", "probes": "probe row"}
_MAX_COLUMNS = 30
_MEANINGS = {
    Verdict.AGREES: "the export predicts what {framework} predicts",
    Verdict.AGREES_ROW_BY_ROW: "the export is right one row at a time, and wrong in batches",
    Verdict.DIFFERS: "the export does not predict what {framework} predicts",
    Verdict.RUN_FAILED: "the export cannot be loaded, matched to the model's columns, or run",
    Verdict.EXPORT_FAILED: "the model cannot be exported",
}


def headline(validation: Validation) -> Headline:
    verdict = validation.verdict
    text = f"{verdict.upper()}: {_MEANINGS[verdict].format(framework=validation.framework)}"
    if reach := reached(validation):
        text += f", on rows that reach {reach}"
    if validation.data and validation.sampled:
        singles = min(tally.single_rows for tally in validation.data.engines.values())
        text += f" (only a sample of {singles} of the {validation.rows} rows ran alone; --all-rows runs all)"
    if validation.data is None and not validation.export_failure:
        text += " (on made-up rows only; --data checks your own)"
    if validation.probes is None and not validation.exit_code:
        text += " (on your rows only)"
    return Headline("good" if verdict is Verdict.AGREES else "bad" if validation.exit_code else "warn", text)


def reached(validation: Validation) -> str:
    """How much of the model the rows reached, such as "3,094 of 3,100 leaves, all 41 categories", or ""."""
    if validation.verdict.severity > Verdict.DIFFERS.severity:
        return ""
    found = validation.coverage
    leaves = _share(found.reached, found.leaves, "leaf", "leaves")
    if found.reached_alone:
        leaves += f" ({found.reached_alone:,} on their stage's own inputs)"
    return ", ".join(
        filter(None, [leaves, _share(found.categories_reached, found.categories, "category", "categories")])
    )


def _share(count: int, total: int, one: str, several: str) -> str:
    if total < 2:
        return (f"its one {one}" if count else f"no {one}") * total
    return f"all {total:,} {several}" if count == total else f"{count:,} of {total:,} {several}"


def explanation(validation: Validation) -> Iterator[str]:
    """The repairs, the stage, the errors and the cause."""
    for repair in validation.repairs:
        place = f", at stage {repair.stage.index}, {repair.stage.name}" if repair.stage else ""
        yield f"repaired {repair.name}{place}: {repair.detail}"
    yield from (f"warning: {caveat}" for caveat in validation.export.caveats)
    reshaped = [  # The predictions are a model's last columns, and matter most.
        f"{column.name} as {_shape_text(shape)} and not {_shape_text(validation.expected_shape(column))}"
        for column in reversed(validation.columns)
        if (shape := validation.shape_of(column)) is not None and shape != validation.expected_shape(column)
    ]
    if reshaped and validation.vector_rows:
        yield f"warning: the export gives {'; '.join(reshaped)}, and code for one breaks on the other"
    if stage := validation.stage:
        yield f"first stage at fault: {stage.index}, {stage.name}"
    if validation.export_failure:
        label = "cause" if validation.export.stage else f"{validation.framework} error"
        yield f"{label}: {validation.export_failure}"
    yield from (f"{validation.framework}'s warning: {warning}" for warning in validation.warnings)
    failures: dict[str, list[str]] = {}
    for name, part in validation.parts.items():
        for engine, tally in part.engines.items():
            if text := tally.failure or (tally.batch_failure and f"in a batch: {tally.batch_failure}"):
                text = text.replace("on row", f"on {PART_NAMES[name]}", 1)
                failures.setdefault(" ".join(text.split()), []).append(engine)
    yield from (f"{' and '.join(dict.fromkeys(engines))}: {text}" for text, engines in failures.items())
    if validation.cause not in ("", validation.export_failure):
        yield f"cause: {validation.cause}"
    if validation.repairable:
        yield "`onnx-bridge export` repairs this: give it the same model and data, and -o model.onnx"


def _shape_text(shape: Shape) -> str:
    return f"[{','.join('?' if dim is None else str(dim) for dim in shape)}]"


def column_result(part: Findings, column: str) -> str:
    """Say how a column differs, or return "" if it agrees."""
    if any(column in tally.missing for tally in part.engines.values()):
        return "missing from the graph"
    alone = part.most("mismatched", column)
    counts = (
        (alone, "differ"),
        (0 if alone else part.most("mismatched_in_batches", column), "differ in batches"),
        (part.most("near_ties", column), "flip within tolerance of a threshold or tie, which is no fault"),
    )
    return "; ".join(f"{count} of {part.rows} {what}" for count, what in counts if count)


def examples(part: Findings) -> list[Example]:
    return min(
        (t.examples for t in part.engines.values() if t.examples), key=lambda e: e[0].in_batch, default=[]
    )


def summary(name: str, part: Findings) -> str:
    if not part.engines:
        return f"{counted(part.rows, PART_NAMES[name])} read"
    verdicts = ", ".join(f"{engine} {tally.verdict}" for engine, tally in part.engines.items())
    singles = max(tally.single_rows for tally in part.engines.values())
    return f"{counted(part.rows, PART_NAMES[name])}, {singles} of them also run alone: {verdicts}"


def lines(validation: Validation) -> list[str]:
    found = [f"note: {note}" for note in validation.notes]
    for name, part in validation.parts.items():
        found += ["", summary(name, part), *_part_lines(validation, name, part)]
    found += ["", *explanation(validation), listed_versions(validation.versions)]
    return found if found[0] else found[1:]


def _part_lines(validation: Validation, name: str, part: Findings) -> Iterator[str]:
    if part.refused:
        apart = counted(part.refused, f"more {PART_NAMES[name]}")
        yield f"  {apart} not compared, since {validation.framework} itself refuses them; {part.refusal}"
    ran = Findings(part.rows, {engine: tally for engine, tally in part.engines.items() if tally.single_rows})
    results = [(c.name, text) for c in validation.columns if (text := column_result(ran, c.name))]
    yield from (f"  {column}: {text}" for column, text in results[:_MAX_COLUMNS])
    if ran.engines and (fine := len(validation.columns) - len(results)):
        yield f"  {counted(fine, 'other column' if results else 'column')} agree{'s' * (fine == 1)}"
    for example in examples(part):
        inputs = ", ".join(f"{column}={value}" for column, value in example.inputs.items())
        yield f"  {PART_NAMES[name]} {example.row}{' in a batch' * example.in_batch}: {inputs}"
        for column, (ours, theirs) in list(example.answers.items())[:4]:
            yield f"    {column}: {validation.framework} {ours}, ONNX {theirs}"
