"""Validation works over any Source: here one in numpy, which shares nothing with ML.NET."""

import threading
from dataclasses import dataclass, replace

import numpy as np
import onnx
import pyarrow as pa
import pytest

from bridge import conformance, ir, validation
from bridge.engines import pool
from bridge.engines.pool import engines_kept
from bridge.report.formats import publish
from bridge.report.validation_report import validation_content
from bridge.validation import Column, Export, LabelRule, Repair, Schema, Signature, Source, Stage

X, LOGIT = Column("x", ir.DataType.FLOAT), Column("logit", ir.DataType.FLOAT)
CHANCES = Column("chances", ir.DataType.FLOAT, (2,))
ROWS = {"x": np.linspace(-3, 3, 50)}


@dataclass(frozen=True)
class Toy(Source):
    """Takes a magnitude, then makes class probabilities. Its stock exporter writes Relu for Abs."""

    count: int = 2
    classes: str = '"no", "yes"'

    @property
    def signature(self):
        outputs, stages = (LOGIT, CHANCES)[: self.count], (Stage(0, "magnitude"), Stage(1, "softmax"))
        rule = LabelRule("chances", frozenset(), classes=("no", "yes"))
        schema, names = Schema((X,), frozenset({"x"})), frozenset(column.name for column in outputs)
        return Signature("Toy", schema, outputs, names, stages[: self.count], label_rule=rule)

    def score(self, batch, outputs):
        logit = np.abs(batch["x"].to_numpy())
        yes = 1 / (1 + np.exp(-2 * logit))
        chances = pa.FixedSizeListArray.from_arrays(np.stack([1 - yes, yes], 1).ravel(), 2)
        return pa.record_batch({"logit": logit, "chances": chances}).select([c.name for c in outputs])

    def export(self, operator):
        text = f"""<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]>
            toy (float[N, 1] x) => (float[N, 1] logit, seq(map(string, float[])) chances) {{
                logit = {operator}(x)  against = Neg(logit)  both = Concat<axis = 1>(against, logit)
                soft = Softmax(both)
                chances = ai.onnx.ml.ZipMap<classlabels_strings = [{self.classes}]>(soft)
            }}"""
        model = onnx.parser.parse_model(text)
        model.graph.output[1].type.sequence_type.elem_type.map_type.value_type.tensor_type.ClearField("shape")
        return Export(model.SerializeToString())

    def stock_export(self, outputs):
        return self.export("Relu")

    def repaired_export(self, outputs):
        return replace(self.export("Abs"), repairs=(Repair("sign", "writes Abs"),))

    def first(self, count):
        return replace(self, count=count)

    def explain(self, fault):
        return "Relu drops negatives." if max(fault.rows["x"].to_pylist(), default=0) < 0 else ""


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


def test_the_stock_export_is_caught_at_its_stage():
    result = validation.validate(Toy(), ROWS)
    assert (result.verdict, result.stage, result.framework) == ("differs", Stage(0, "magnitude"), "Toy")
    assert (result.cause, result.repairable) == ("Relu drops negatives.", True)
    assert [result.data.most("mismatched", name) for name in ("logit", "chances")] == [25, 25]


def test_the_reports_name_the_sources_framework(tmp_path, capsys):
    files = [tmp_path / name for name in ("report.json", "report.xml", "report.html")]
    publish(validation_content(validation.validate(Toy(), ROWS)), *files)
    printed, page = capsys.readouterr().out, files[2].read_text("utf-8")
    assert "logit: Toy 3.0, ONNX 0.0" in printed and "does not predict what Toy predicts" in printed
    assert "Toy against ONNX" in page and 'aria-label="ONNX against Toy"' in page
    assert all("ML.NET" not in text for text in (printed, *(file.read_text("utf-8") for file in files)))


def test_the_repaired_export_is_written_with_a_case_that_passes(tmp_path):
    result = validation.export(Toy(), ROWS, tmp_path / "toy.onnx", probe=True, save_case=tmp_path / "case")
    assert (result.verdict, result.repairs[0].name) == ("agrees", "sign")
    assert (tmp_path / "toy.onnx").read_bytes().startswith(Toy().export("Abs").content)
    with conformance.collect([tmp_path / "case"]) as cases:
        assert conformance.run(cases, ["csharp"], jobs=1).exit_code == 0


@pytest.mark.parametrize("classes", ['"yes", "no"', '"no", "maybe"'])
def test_a_zipmap_is_read_by_its_labels_and_a_wrong_one_is_never_written(tmp_path, classes):
    result = validation.export(Toy(classes=classes), ROWS, tmp_path / "toy.onnx")
    assert (result.verdict, result.data.most("mismatched", "chances")) == ("differs", 50)
    assert not any(tmp_path.iterdir())


def test_an_engine_that_overruns_the_timeout_never_agrees():
    result = validation.validate(Toy(), {"x": np.ones(50_000)}, timeout=0.001, batch_size=1)
    assert (result.verdict, result.data.engines["dotnet"].failure) == (
        "run-failed",
        "no answer within 0.001 s",
    )
    assert result.stage is None and "--timeout" in result.cause


def test_a_chunk_that_was_waiting_at_ctrl_c_starts_no_engine(monkeypatch):
    both, stopped, threads, engines = threading.Barrier(2, timeout=60), threading.Event(), [], []
    call = pool.call
    monkeypatch.setattr(pool, "call", lambda engine, *rest: engines.append(engine) or call(engine, *rest))

    class Stopped(Toy):
        def score(self, batch, outputs):
            if threading.current_thread() is not threading.main_thread():
                threads.append(threading.current_thread())
                both.wait()
                if batch["x"][0].as_py() == 0:
                    raise KeyboardInterrupt
                stopped.wait(60)
            return super().score(batch, outputs)

    with pytest.raises(KeyboardInterrupt):
        validation.validate(Stopped(), {"x": np.arange(33_000.0)})
    stopped.set()
    for thread in threads:
        thread.join(60)
    assert (len(threads), engines) == (2, [])


def test_a_source_that_cannot_be_cut_has_no_stage_blamed(monkeypatch):
    monkeypatch.delattr(Toy, "first")
    result = validation.validate(Toy(), ROWS)
    assert (result.verdict, result.stage) == ("differs", None)


def test_a_source_that_loses_rows_is_named(monkeypatch):
    monkeypatch.setattr(Toy, "score", lambda self, batch, outputs: batch[:3])
    with pytest.raises(RuntimeError, match="Toy gave 3 rows of scores for 50 rows"):
        validation.validate(Toy(), ROWS)


def test_an_unknown_option_is_named_beside_the_known_ones():
    with pytest.raises(TypeError, match="no option 'probes', only batch_size"):
        validation.validate(Toy(), ROWS, probes=True)
