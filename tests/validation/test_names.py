"""A user's own file is fed and read by name. The order counts only where no name speaks against it."""

import numpy as np
import onnx
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LinearRegression, LogisticRegression

import bridge
from bridge.engines.pool import engines_kept
from bridge.errors import InvalidValueError
from bridge.tables.columns import Column
from bridge.validation.onnx_scorer import Candidate

ROWS = pd.DataFrame(
    np.random.default_rng(0).integers(10, 99, (12, 3)) * 1.0, columns=["age", "income", "debt"]
)
TWO = ROWS[["age", "income"]]


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


def graph(inputs, body, outputs="y", width=1):
    def declared(names):
        return ", ".join(f"double[N,{width}] {name}" for name in names.split())

    text = f"g ({declared(inputs)}) => ({declared(outputs)}) {{ {body} }}"
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {text}')


def fitted(rows):
    return LinearRegression().fit(rows, ROWS.age - ROWS.income)


@pytest.mark.parametrize("rows", [TWO, TWO.to_numpy()], ids=["frame", "matrix"])
@pytest.mark.parametrize(
    ("inputs", "operands", "verdict"),
    [
        ("Income Age", "Age, Income", "agrees"),
        ("Income Age", "Income, Age", "differs"),
        ("IN_COME years", "IN_COME, years", "differs"),
        ("a b", "a, b", "agrees"),
        ("income_in age_in", "income_in, age_in", "run-failed"),
        ("x1 x0", "x1, x0", "run-failed"),
    ],
)
def test_an_input_gets_the_column_of_its_name(rows, inputs, operands, verdict):
    assert bridge.validate(fitted(rows), TWO, onnx=graph(inputs, f"y = Sub({operands})")).verdict == verdict


def test_inputs_whose_names_partly_match_are_not_taken_in_order():
    result = bridge.validate(fitted(ROWS), ROWS, onnx=graph("a b Debt", "y = Sub(a, b)"))
    assert result.verdict == "run-failed"


def test_a_matrix_input_is_not_taken_for_the_column_x():
    rows = TWO.set_axis(["x", "y"], axis=1)
    model = graph("X", "w = Constant<value = double[2,1] {1, -1}>() out = MatMul(X, w)", "out", "M")
    assert bridge.validate(fitted(rows), rows, onnx=model).verdict == "agrees"


def test_an_output_is_read_by_its_name():

    columns = tuple(Column(name, bridge.ir.DataType.FLOAT) for name in ("label", "probabilities"))
    candidate = Candidate(b"", (), columns, {}, {}, exact_columns=False, vector_rows=False)
    assert list(candidate.names_among(["Probabilities", "LABEL"]).values()) == ["LABEL", "Probabilities"]
    assert list(candidate.names_among(["first", "second"]).values()) == ["first", "second"]
    with pytest.raises(bridge.BridgeError, match="'probs' is named like column 'probabilities'"):
        candidate.names_among(["probs", "pred_label"])


def test_a_classifiers_outputs_in_a_doubtful_order_fail_the_run():

    model = LogisticRegression().fit(TWO.to_numpy(), ROWS.age > 50)
    proto = to_onnx(model, TWO.to_numpy(), options={"zipmap": False})
    for new, old in (("my_probs", "label"), ("my_label", "probabilities")):
        proto.graph.node.append(onnx.helper.make_node("Identity", [old], [new]))
        next(output for output in proto.graph.output if output.name == old).name = new
    assert bridge.validate(model, TWO.to_numpy(), onnx=proto).verdict == "run-failed"


@pytest.mark.parametrize(
    "function",
    [
        lambda age, income: age - income,
        lambda age, income, /: age - income,
        lambda years, income: years - income,
        lambda age, *rest: age - rest[0],
        lambda frame: frame.to_numpy() @ [1, -1],
        lambda frame: frame.age - frame.income,
        lambda frame: frame.Age - frame.Income,
    ],
)
def test_a_function_gets_each_input_by_name(function):
    def verdict(operands):
        return bridge.validate(function, TWO, onnx=graph("Income Age", f"y = Sub({operands})")).verdict

    assert (verdict("Age, Income"), verdict("Income, Age")) == ("agrees", "differs")


def test_parameters_that_contradict_the_order_are_refused():
    with pytest.raises(InvalidValueError, match="'income' is named like parameter 'incomes'"):
        bridge.validate(
            lambda ages, incomes: ages - incomes, TWO, onnx=graph("income age", "y = Sub(income, age)")
        )


def test_a_functions_answer_is_read_by_its_keys():
    model = graph("age income", "Low = Min(age, income) High = Max(age, income)", "Low High")

    def verdict(first, second):
        def function(age, income):
            return {first: np.minimum(age, income), second: np.maximum(age, income)}

        return bridge.validate(function, TWO, onnx=model).verdict

    assert [verdict("low", "high"), verdict("high", "low"), verdict("p", "q")] == [
        "agrees",
        "differs",
        "agrees",
    ]
    with pytest.raises(InvalidValueError, match="'high_end' is named like output 'High'"):
        verdict("high_end", "low_end")
