"""Exports with one planted fault each, and how the findings add up to a verdict."""

from dataclasses import replace

import numpy as np
import onnx
import pyarrow as pa
import pytest

from bridge import ir, validation
from bridge.engines.pool import engines_kept
from bridge.report.validation_report import validation_content
from bridge.validation import Column, Export, LabelRule, Schema, Signature, Source, single_rows

X, SCORE = Column("x", ir.DataType.FLOAT), Column("score", ir.DataType.FLOAT)
LABEL = Column("label", ir.DataType.BOOL)
WRONG_ALONE = """
    count = Size(x)  alone = Equal(count, single)  large = Greater(x, five)
    both = And(alone, large)  error = Cast<to = 1>(both)  score = Add(x, error)"""
WRONG_IN_BATCHES = "score = CumSum(x, first)"
FAILS_PAST_ZERO = "place = Cast<to = 7>(x)  score = Gather(zero, place)"


class Sign(Source):
    """The score is the input, and the label says whether it is positive. The export runs the given nodes."""

    signature = Signature(
        "Sign",
        Schema((X,), frozenset({"x"})),
        (SCORE, LABEL),
        frozenset({"score", "label"}),
        label_rule=LabelRule("score", frozenset({"label"}), threshold=0),
    )

    def __init__(self, score="score = Identity(x)", label="label = Greater(x, zero)"):
        self.nodes = f"{score} {label}"

    def score(self, batch, outputs):
        x = batch["x"].to_numpy()
        return pa.record_batch({"score": x, "label": x > 0}).select([column.name for column in outputs])

    def stock_export(self, outputs):
        text = f"""<ir_version: 8, opset_import: ["": 17]>
            sign (float[N, 1] x) => (float[N, 1] score, bool[N, 1] label)
            <float[1] zero = {{0}}, float five = {{5}}, int64 first = {{0}}, int64 single = {{1}}>
            {{ {self.nodes} }}"""
        return Export(onnx.parser.parse_model(text).SerializeToString())

    repaired_export = stock_export


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


def test_every_row_is_run_alone():
    x = np.random.default_rng(0).uniform(-4, 4, 4000)
    x[[3776, 3777]] = 9, 8
    result = validation.validate(Sign(WRONG_ALONE), {"x": x})
    assert (result.verdict, result.data.most("mismatched", "score"), result.sampled) == ("differs", 2, False)


@pytest.fixture
def early_sampling(monkeypatch):
    monkeypatch.setattr(single_rows, "ALL_ROWS_UP_TO", 100)


@pytest.mark.parametrize(
    ("options", "alone"), [({}, 115), ({"all_rows": True}, 800), ({"batch_size": 1}, 800)]
)
def test_a_sample_is_reported_as_one(early_sampling, options, alone):
    result = validation.validate(Sign(), {"x": np.float32(np.arange(800) == 777)}, **options)
    content = validation_content(result)
    assert (result.verdict, content.document()["single_rows"]) == ("agrees", alone)
    assert (
        content.document()["sampled"]
        == ("a sample of 115 of the 800" in content.headline.text)
        == (not options)
    )


def test_once_a_sampled_row_differs_alone_every_row_is_run_alone(early_sampling):
    result = validation.validate(Sign(WRONG_ALONE), {"x": np.full(2001, 9.0)})
    assert (result.verdict, result.data.most("mismatched", "score")) == ("differs", 2001)


@pytest.mark.parametrize(("to", "shape"), [([-1], "[N]"), ([-1, 1, 1, 1], "[N,1,1,1]"), ([-1, 1], None)])
def test_another_shape_is_shown_beside_the_expected_one(to, shape):
    source = Sign(f"to = Constant<value_ints = {to}>()  score = Reshape(x, to)")
    content = validation_content(validation.validate(source, {"x": [1.0, 2.0, 3.0]}))
    warnings = [line.split(", and")[0] for line in content.lines() if line.startswith("warning")]
    assert warnings == [f"warning: the export gives score as {shape} and not [N,1]"] * bool(shape)
    score = content.document()["columns"][0]
    assert (score["shape"], score["expected_shape"]) == (("N", *to[1:]), ("N", 1))


@pytest.mark.parametrize(("batch_size", "code"), [(1, 0), (2, 1)])
def test_an_export_that_is_wrong_in_batches_is_accepted_only_for_single_rows(batch_size, code):
    result = validation.validate(Sign(WRONG_IN_BATCHES), {"x": [1.0, 2.0]}, batch_size=batch_size)
    assert result.exit_code == code


@pytest.mark.parametrize(("score", "tied", "wrong"), [("Identity(x)", 2, 0), ("Add(x, five)", 0, 2)])
def test_a_flipped_label_is_a_near_tie_only_where_the_score_agrees(score, tied, wrong):
    label = "edge = Constant<value_float = 1e-5>() label = Greater(x, edge)"
    rows = {"x": [1e-6, 2e-6, *np.linspace(-3, 3, 198)]}
    found = validation.validate(Sign(f"score = {score}", label), rows).data
    assert (found.most("near_ties", "label"), found.most("mismatched", "label")) == (tied, wrong)


@pytest.fixture
def agreeing_and_failed():
    results = [
        validation.validate(Sign(FAILS_PAST_ZERO), {"x": [value]}, probe=False) for value in (0.0, 7.0)
    ]
    assert [result.verdict for result in results] == ["agrees", "run-failed"]
    return results


@pytest.mark.parametrize("engine", ["dotnet", "python"])
def test_a_fault_on_one_engine_alone_decides(agreeing_and_failed, engine):
    agreeing, failed = agreeing_and_failed
    engines = agreeing.data.engines | {engine: failed.data.engines[engine]}
    result = replace(agreeing, data=replace(agreeing.data, engines=engines))
    assert (result.verdict, result.exit_code) == ("run-failed", 1)


def test_a_failure_in_one_chunk_of_the_data_outlasts_later_chunks_that_agree(agreeing_and_failed):
    agreeing, failed = agreeing_and_failed
    failed.data.add(agreeing.data)
    assert (failed.verdict, failed.rows) == ("run-failed", 2)


def test_a_single_row_of_data_still_shows_wrong_batches():
    result = validation.validate(Sign(WRONG_IN_BATCHES), {"x": [1.0]})
    assert (result.verdict, result.data.most("mismatched_in_batches", "score")) == ("agrees-row-by-row", 1)


@pytest.mark.parametrize(
    ("x", "atol", "noted"),
    [
        ([np.nan, np.nan], 1e-5, True),
        ([1e-7, np.nan], 1e-5, True),
        ([1e-7, 0], 0, False),
        ([0, 1], 1e-5, False),
    ],
)
def test_scores_that_a_wrong_export_would_match_too_are_named(x, atol, noted):
    result = validation.validate(Sign(), {"x": np.float32(x)}, atol=atol, probe=False)
    assert result.verdict == "agrees"
    assert any(note.startswith("score: every value is NaN or within") for note in result.notes) == noted
