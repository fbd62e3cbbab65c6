"""Compares an export with its Source: on the user's rows, on probe rows, and stage by stage where needed."""

import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from bridge import __version__
from bridge.errors import BridgeError, FormatError, InvalidValueError
from bridge.tables.columns import Column
from bridge.tables.reading import Table, field_names, open_table
from bridge.validation.choice import Request, choose_export
from bridge.validation.chunks import CHUNK_ITEMS, in_chunks, outcomes
from bridge.validation.comparison import DEFAULT_BATCH_SIZE, Comparison, Settings
from bridge.validation.feeds import graph_inputs
from bridge.validation.input_rules import Rules
from bridge.validation.options import Options
from bridge.validation.probes import describe_made_up, probe_rows
from bridge.validation.probing.cells import Domain
from bridge.validation.probing.plan import Plan
from bridge.validation.refused_values import learn_rules
from bridge.validation.results import Findings, Verdict, worst
from bridge.validation.source import Compiler, Export, Signature, Source, Stage
from bridge.validation.spread import Spread

_SAMPLE_ROWS, _SPREAD_ROWS, _ROWS_FOR_A_SPREAD, _ROWS_FOR_A_STAGE = 100, 256, 20, 16


class Proof:
    """One run. Making it opens the data and the export, and `check` fills in what was found.

    Attributes:
        found: What the rows of the "data" and the "probes" showed, where there are such.
        ordinary: The first rows of the data, or made-up usual ones.
        blank: The outputs in which any export would have agreed.
        wrong_alone: The stage whose export is wrong on its own inputs, if there is one.
        flips_often: Whether labels flipped near ties too often to be excused.
    """

    def __init__(self, source: Source, data: Any, request: Request, options: Options) -> None:
        if data is None and options.probe is False:
            raise InvalidValueError("--no-probe leaves no rows to check: give --data")
        if data is not None:
            source = source.for_fields(
                lambda: field_names(data, options.encoding),
                lambda schema: open_table(data, schema, {}, options.encoding),
            )
        self.table = _opened(source, data, options)
        self.source = source = source.for_table(self.table)
        self.export, outputs, self.notes = choose_export(source, self.table.given, request)
        self.program = self._compiled(request.compiler)
        self.notes += [f"the caller must first {step}" for step in source.signature.caller_must]
        self.options = options = replace(
            options, batch_size=_batch_size(source.signature, outputs, options.batch_size)
        )
        self.request, self._is_ours = request, request.is_ours
        settings = Settings(
            self.table.given,
            options.tolerance,
            options.batch_size,
            options.ort_dir,
            options.timeout,
            self.table.fields,
            options.follows_spread,
            bool(options.probe),
        )
        self.comparison = Comparison(source, self.export.content, outputs, settings, self.export.program)
        self._chunks = self._in_chunks(self.table.batches(source.signature.inputs.columns))
        self._first: Any = next(self._chunks, None)
        if data is not None and self._first is None:
            raise FormatError(f"{self.table.name}: has no rows")
        rows: Any = (
            source.with_made_up_files(probe_rows(source.signature.inputs)) if data is None else self._first
        )
        self.ordinary = rows[:_SAMPLE_ROWS]
        self.probes = self.ordinary[:0]
        self.versions = {
            "bridge": __version__,
            "python": platform.python_version(),
            **source.signature.versions,
        }
        self.found: dict[str, Findings] = {}
        self.blank = {column.name for column in outputs}
        self.wrong_alone: Stage | None = None
        self.flips_often = False
        self._suspects: dict[tuple[str, Verdict], Any] = {}

    def _compiled(self, compiler: Compiler | None) -> bytes:
        """The program for the managed runtime, if one is wanted. `export` gets its file, or its failure."""
        made = compiler.compiled(self.export, self.table.given) if compiler and self.export.content else b""
        if isinstance(made, Export):
            self.export = made
            return b""
        file = compiler.sealed(made, {}) if compiler and made else b""
        self.export = replace(self.export, listing=None, program=file)
        return made

    @cached_property
    def rules(self) -> Rules:
        return learn_rules(self.source, self.ordinary, self.comparison.outputs)

    @cached_property
    def plan(self) -> Plan:
        schema = self.source.signature.inputs
        given = replace(
            schema, required=schema.required & self.table.given, optional=schema.optional & self.table.given
        )
        # The rules and the types are both about the inputs of the export.
        is_probed = self._is_probed and not self.source.signature.fed
        domain = Domain(given, self.rules if is_probed else {}, self._held_types() if is_probed else {})
        return Plan(
            self.source, domain, self.comparison.outputs, b"" if self._is_ours else self.export.content
        )

    @property
    def worst_part(self) -> str:
        """Where the user's own rows are wrong, that is the fault to explain, whatever the probe rows add."""
        if "data" in self.found and self.found["data"].verdict.severity >= Verdict.DIFFERS.severity:
            return "data"
        return max(self.found, key=lambda name: self.found[name].verdict.severity)

    @property
    def verdict(self) -> Verdict:
        """That of the `worst_part`."""
        return Verdict.EXPORT_FAILED if self.export.failure else self.found[self.worst_part].verdict

    @property
    def sample(self) -> Any:
        """Some rows that differ, and then ordinary ones."""
        key = self.worst_part, self.found[self.worst_part].verdict
        return pa.concat_batches([self._suspects.get(key, self.ordinary[:0]), self.ordinary])

    @property
    def _is_probed(self) -> bool:
        by_default = self._first is None or not self.source.signature.is_opaque
        return by_default if self.options.probe is None else self.options.probe

    def check(self) -> None:
        self._make_probes()
        framework = self.source.signature.framework
        if self._first is not None:
            found = self._check("data", chain([self._first], self._chunks))
            if found.refused > found.rows:
                share = (
                    f"{found.refused} of the {found.refused + found.rows} rows" if found.rows else "every row"
                )
                raise InvalidValueError(f"{framework} itself refuses {share}, {found.refusal}")
        else:
            self.table.notes.append(describe_made_up(self.source.signature.inputs, self.plan.has_trees))
        if self._is_probed:
            self.comparison = self.comparison.knowing(self._probe_answers)
            chunks = (chunk for rows in self._near_and_far() for chunk in self._in_chunks([rows]))
            if not self._check("probes", chunks).rows and self._first is None:
                raise InvalidValueError(f"{framework} itself refuses every made-up row: give --data")
            if self._is_ours and self.export.content and self._agrees:
                self._check_stages_alone()

    @property
    def _agrees(self) -> bool:
        return worst(part.verdict for part in self.found.values()).severity < Verdict.DIFFERS.severity

    def _make_probes(self) -> None:
        """The tolerance follows the spread of the answers, so some rows of both kinds are scored first.

        Where the user's own rows show a spread, an outlier among the probe rows must not widen it for them.
        """
        given, varied = None, frozenset[str]()
        if self._first is not None and self._is_probed:
            some = self._some(self._first)
            scored = self.comparison.scored(some)
            given = some.take(scored.kept) if len(scored.kept) else None
            self.comparison = self.comparison.knowing(scored.answers)
            varied = _varied(scored.answers, self.comparison.spreads)
        if self._is_probed:
            self.probes = self.plan.rows(given, bool(self.options.probe))
            self._probe_answers = self.comparison.scored(self._some(self._near_and_far()[0])).answers
            self.comparison = self.comparison.knowing(self._probe_answers, but=varied)

    def _some(self, rows: Any) -> Any:
        """Evenly spaced rows, since a file may be sorted."""
        most = min(_SPREAD_ROWS, max(2, CHUNK_ITEMS // sum(c.size or 1 for c in self.comparison.outputs)))
        return rows.take(np.unique(np.linspace(0, len(rows) - 1, most).astype(int)))

    def _near_and_far(self) -> tuple[Any, Any]:
        """The probe rows in two parts, since the answers for far extremes must not widen the spread."""
        count = len(self.probes) - self.plan.far_rows
        return self.probes[:count], self.probes[count:]

    def _check(self, name: str, chunks: Iterable[Any]) -> Findings:
        found = self.found[name] = Findings()
        for chunk, outcome in outcomes(
            replace(self.comparison, made_up=name == "probes"), chunks, self.options
        ):
            found.add(outcome.findings)
            self._suspects.setdefault((name, outcome.findings.verdict), outcome.suspects)
            self.versions |= outcome.versions
            self.blank &= outcome.blank
            if outcome.findings.engines:
                self.plan.add(
                    chunk if outcome.compared is None else chunk.take(outcome.compared), name == "probes"
                )
            if self.options.on_rows:
                self.options.on_rows(outcome.findings.rows)
        self.flips_often |= found.count_frequent_flips()
        return found

    def _check_stages_alone(self) -> None:
        """Prove each stage whose trees the probe rows could not steer, on inputs of its own."""
        options = replace(self.options, probe=None, map=None, executor=None)
        accepted = self.ordinary.take(self.comparison.scored(self.ordinary).kept)
        by_stage = {count.forest.stage: count.forest.alone for count in self.plan.indirect}
        for stage, alone in by_stage.items():
            if alone and len(accepted):
                with suppress(BridgeError):  # The coverage then shows that its leaves were not reached.
                    request = Request(True, None, None, compiler=self.request.compiler)
                    proof = Proof(*alone(accepted[:_ROWS_FOR_A_STAGE]), request, options)
                    proof._is_ours = False
                    proof.check()
                    if proof.export.content:
                        self.plan.add_own_inputs(stage, proof.plan)
                        self.found["probes"].add(proof.found["probes"])
                        self.wrong_alone = self.wrong_alone or (None if self._agrees else stage)

    def _in_chunks(self, batches: Iterable[Any]) -> Iterator[Any]:
        signature = self.source.signature
        columns = (*signature.inputs.columns, *signature.fed, *self.comparison.outputs)
        return in_chunks(batches, columns, self.options.batch_size)

    def _held_types(self) -> dict[str, np.dtype[Any]]:
        """The types in which the export takes numeric columns, where they cannot hold all of their values."""
        try:
            bindings = self.comparison.task.candidate.bind(graph_inputs(self.export.content))
        except BridgeError:  # The verdict says why.
            return {}
        return {
            column.name: binding.dtype.numpy()
            for binding in bindings
            for column in binding.columns
            if _is_narrower(binding.dtype.numpy(), column)
        }


def _varied(answers: Any, spreads: Mapping[str, Spread]) -> frozenset[str]:
    """The outputs of one slot whose answers are not all alike, in enough rows to show their spread."""
    if answers is None or len(answers) < _ROWS_FOR_A_SPREAD:
        return frozenset()
    return frozenset(name for name, s in spreads.items() if len(s.low) == 1 and s.low[0] < s.high[0])


def _is_narrower(held: np.dtype[Any], column: Column) -> bool:
    own = column.dtype.numpy()
    return held.kind in "biuf" and own.kind in "iuf" and not np.can_cast(own, held)


def _opened(source: Source, data: Any, options: Options) -> Table:
    schema = source.signature.inputs
    if data is None:
        return Table.empty(schema)
    return source.open_data(data, lambda rows: open_table(rows, schema, options.map or {}, options.encoding))


def _batch_size(signature: Signature, outputs: Iterable[Column], wanted: int) -> int:
    """The default is lowered for very wide rows. A vectorizer's outputs may be a million wide."""
    taken = (*(signature.fed or signature.inputs.columns), *outputs)
    if wanted == DEFAULT_BATCH_SIZE and (width := sum(column.size for column in taken)):
        return min(DEFAULT_BATCH_SIZE, max(2, CHUNK_ITEMS // width))
    return wanted
