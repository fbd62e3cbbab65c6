"""The SDK, and real models that refuse some rows, with their exports. UserRefusalTests.cs uses those."""

import os
import shutil
import subprocess

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import bridge
from bridge import testdata
from bridge.dotnet import locate
from bridge.engines.pool import engines_kept


def loans(cities=("Bergen", "Oslo", 'Tromsø "<&>"'), classes=("bad", "fair", "good")):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "age": random.uniform(18, 80, 60),
            "net income": random.uniform(0, 9, 60),
            "city": random.choice(cities, 60),
            "job": random.choice(["cook", "nurse"], 60),
            "rooms": random.integers(1, 4, 60),
        }
    )
    steps = make_column_transformer(
        (StandardScaler(), ["age"]),
        (SimpleImputer(), ["net income"]),
        (OneHotEncoder(), ["city", "rooms"]),
        (OneHotEncoder(handle_unknown="ignore"), ["job"]),
    )
    return make_pipeline(steps, LogisticRegression()).fit(rows, np.resize(classes, 60)), rows


def matrix():
    """Slot 0 is a category, slot 1 must be positive, and the other slots have an imputer."""
    rows = np.random.default_rng(0).uniform(1, 9, (60, 20))
    rows[:, 0] = np.resize([0.5, 2, 7], 60)
    steps = make_column_transformer(
        (OneHotEncoder(), [0]), (PowerTransformer("box-cox"), [1]), remainder=SimpleImputer()
    )
    return make_pipeline(steps, DecisionTreeRegressor(max_depth=3, random_state=0)).fit(
        rows, rows[:, 5]
    ), rows


@pytest.fixture(scope="session")
def sdk():
    """Runs `dotnet`, and gives what it printed."""

    def run(*arguments, cwd, expect=0):
        command = [shutil.which("dotnet", path=locate.dotnet_root()), *map(str, arguments)]
        command += ["-m:1"] * (arguments[0] != "run")
        env = os.environ | {
            "ORT_DISABLE_TELEMETRY": "1",
            "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
            "TZ": "Asia/Tokyo",
        }
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=900)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def strict_solution(tmp_path):
    """Strict analyzers and central versions, also of a package that every project gets."""
    (tmp_path / "Directory.Build.props").write_text("""<Project><PropertyGroup>
        <AnalysisLevel>latest-recommended</AnalysisLevel><TreatWarningsAsErrors>true</TreatWarningsAsErrors>
        <CheckForOverflowUnderflow>true</CheckForOverflowUnderflow><NoWarn>NU1900</NoWarn></PropertyGroup>
        <ItemGroup><PackageReference Include="Newtonsoft.Json" /></ItemGroup></Project>""")
    (tmp_path / "Directory.Packages.props").write_text("""<Project><PropertyGroup>
        <ManagePackageVersionsCentrally>true</ManagePackageVersionsCentrally></PropertyGroup><ItemGroup>
        <PackageVersion Include="Newtonsoft.Json" Version="13.0.3" />
        <PackageVersion Include="xunit" Version="2.9.3" /></ItemGroup></Project>""")
    return tmp_path


@pytest.fixture
def loans_model():
    return loans


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """Loans has the tests that `export` writes, and the other classes those that `generate` does."""
    folder = tmp_path_factory.mktemp("exports")
    with engines_kept():
        assert not bridge.export(*loans(), folder / "loans.onnx", csharp=folder, name="Loans").exit_code
        assert not bridge.export(*matrix(), folder / "matrix.onnx").exit_code
        assert not bridge.generate(folder / "matrix.onnx", folder, "Matrix").exit_code
        assert not bridge.generate(folder / "loans.onnx", folder, "MadeUp").exit_code
        kids = pd.DataFrame({"kids": np.arange(40) % 4})
        counts = CategoricalNB().fit(kids, kids.kids // 3)
        assert not bridge.export(counts, kids, folder / "counts.onnx", csharp=folder, name="Counts").exit_code
    return folder


@pytest.fixture
def exported_cases(exports):
    names = "Loans", "Matrix", "MadeUp", "Counts"
    return {f"{name}.Model": testdata.load_case(exports / f"{name}.Tests" / "case") for name in names}


@pytest.fixture
def other_files(exports, tmp_path_factory):
    """Files to load in place of that of Loans.Model."""
    folder = tmp_path_factory.mktemp("files")
    with engines_kept():
        cities = ["Oslo", *(f"Town {number}" for number in range(11))]
        assert not bridge.export(*loans(cities), folder / "retrained.onnx").exit_code

    def altered(name, change):
        model = onnx.load(exports / "loans.onnx")
        change(model)
        onnx.save(model, folder / f"{name}.onnx")

    def with_entry(key, value):
        def change(model):
            entries = {entry.key: entry.value for entry in model.metadata_props} | {key: value}
            onnx.helper.set_model_props(model, {key: value for key, value in entries.items() if value})

        return change

    def with_input(model):
        model.graph.input.append(
            onnx.helper.make_tensor_value_info("debt", onnx.TensorProto.FLOAT, [None, 1])
        )

    def with_one_row(model):
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1

    def with_float_age(model):
        for node in model.graph.node:
            node.input[:] = ["age as double" if name == "age" else name for name in node.input]
        cast = onnx.helper.make_node("Cast", ["age"], ["age as double"], to=onnx.TensorProto.DOUBLE)
        model.graph.node.insert(0, cast)
        model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT

    altered("reordered", with_entry("onnx_bridge.classes", '["bad", "good", "fair"]'))
    altered("no classes", with_entry("onnx_bridge.classes", ""))
    altered("no rules", with_entry("onnx_bridge.inputs", ""))
    altered("row by row", with_entry("onnx_bridge.proof", '{"verdict": "agrees-row-by-row"}'))
    altered("more inputs", with_input)
    altered("one row", with_one_row)
    altered("float age", with_float_age)
    (folder / "unrelated.onnx").write_bytes((exports / "matrix.onnx").read_bytes())
    return folder
