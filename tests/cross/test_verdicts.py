"""Both loaders refuse the same cases for the same reason, and both comparers reach the same verdicts."""

import json
import re
from base64 import b64decode
from pathlib import Path

import onnx
import pytest

from bridge import compare, serde
from bridge.conformance import Status
from bridge.conformance.checks import check_case
from bridge.dotnet import cases
from bridge.engines.sessions import ENGINES

TESTDATA = Path(__file__).parents[2] / "testdata"
BROKEN = json.loads((TESTDATA / "broken" / "cases.json").read_text())
PAIRS = json.loads((TESTDATA / "pairs" / "pairs.json").read_text())


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_case_is_refused_by_both_for_its_reason(tmp_path, name):
    for path, content in BROKEN[name]["files"].items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(b64decode(content))
    for engine in ("dotnet", "csharp"):
        result = check_case(ENGINES[engine], tmp_path)
        assert result.status is Status.ERROR and result.unreadable, f"{engine}: {result}"
        reason = result.detail.replace(str(tmp_path), "")
        assert [says for says in BROKEN[name]["says"] if not re.search(says, reason)] == [], (
            f"{engine}: {reason}"
        )


def gist(difference):
    """Where two values differ, and in what or in how many elements."""
    return difference and re.match(r".*? differs?\b", str(difference))[0]


@pytest.mark.parametrize("name", PAIRS)
def test_a_pair_gets_its_verdict_from_both_comparers(name):
    pair = PAIRS[name]
    sides = [
        (b64decode(pair[side]["type"]), b64decode(pair[side]["value"])) for side in ("actual", "expected")
    ]
    values = [
        serde.data_from_bytes(value, serde.from_proto(onnx.TypeProto.FromString(kind)))
        for kind, value in sides
    ]
    in_python = compare.difference(*values, compare.Tolerance(pair["rtol"], pair["atol"]))
    in_csharp = cases.difference(*sides, pair["rtol"], pair["atol"])
    assert (in_python is None, in_csharp is None) == (pair["agree"], pair["agree"])
    assert gist(in_csharp) == gist(in_python)


@pytest.mark.parametrize(
    ("dtype", "text", "nearest"),
    [
        ("bfloat16", "1.003906251", 1.0078125),
        ("float8e4m3fn", "1.06250001", 1.125),
        ("float8e5m2", "1.37499999", 1.25),
    ],
)
def test_text_is_rounded_once_by_both(tmp_path, dtype, text, nearest):
    graph = f"g ({dtype}[1] x) => (float[1] y) {{ y = Cast<to = 1>(x) }}"
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}'), tmp_path / "model.onnx"
    )
    (tmp_path / "test_data_set_0").mkdir()
    (tmp_path / "test_data_set_0/input_0.txt").write_text(f"x\n{text}")
    (tmp_path / "test_data_set_0/output_0.txt").write_text(f"y\n{nearest}")
    assert [check_case(ENGINES[engine], tmp_path).status for engine in ("dotnet", "csharp")] == [
        Status.PASS
    ] * 2
