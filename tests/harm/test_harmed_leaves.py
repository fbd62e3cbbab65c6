"""With only 20 rows given, `validate --onnx` must find one wrong leaf, threshold, branch or category.

A change does harm if plain onnxruntime and the framework's own prediction part on any of 15,000 other rows.
"""

import json
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import joblib
import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xgboost
from onnx import helper, numpy_helper
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor, RadiusNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    OneHotEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor

import bridge
from bridge import mlnet
from bridge.cli import main
from bridge.dotnet.assemblies import load_mlnet
from bridge.engines.pool import engines_kept
from bridge.validation import proof
from bridge.validation.probing import climbing

pytestmark = pytest.mark.filterwarnings("ignore")
NUMBERS, TOWNS = ["age", "debt", "rent"], [f"town {number}" for number in range(30)]
TYPES = {"tensor(double)": "d", "tensor(float)": "f", "tensor(string)": object}


def people(count, seed, reach=1.0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.uniform(-2, 2, (count, 3)) * reach + [40, 0, 3], columns=NUMBERS)
    towns, is_missing = rng.integers(len(TOWNS), size=count), rng.random(count) < 0.15
    amounts = np.sin(2 * rows.age) + rows.debt * (rows.rent - 3) + 3 * (towns % 4 == 0)
    return rows.assign(debt=rows.debt.mask(is_missing), town=np.array(TOWNS, object)[towns]), amounts


TRAINING, AMOUNTS = people(1500, 0)
GIVEN, WITNESSES = TRAINING[:20], people(15_000, 1, reach=1.1)[0]


def encoded(*numeric):
    towns = OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["town"]
    return make_column_transformer((make_pipeline(*numeric or ["passthrough"]), NUMBERS), towns)


def forest():
    return RandomForestRegressor(6, max_leaf_nodes=60, random_state=0)


def binned(encode):
    return make_pipeline(encoded(SimpleImputer(), KBinsDiscretizer(20, encode=encode)), forest())


PYTHON = {
    "lightgbm": lambda: make_pipeline(encoded(), lightgbm.LGBMRegressor(n_estimators=12, verbose=-1)),
    "xgboost": lambda: make_pipeline(encoded(), xgboost.XGBRegressor(n_estimators=8, n_jobs=1)),
    "histograms": lambda: make_pipeline(encoded(), HistGradientBoostingRegressor(max_iter=12)),
    "forest": lambda: make_pipeline(encoded(SimpleImputer(), StandardScaler()), forest()),
    "ordinal bins": lambda: binned("ordinal"),
    "one-hot bins": lambda: binned("onehot-dense"),
    "splines": lambda: make_pipeline(encoded(SimpleImputer(), SplineTransformer()), forest()),
    "pca": lambda: make_pipeline(encoded(SimpleImputer()), PCA(6, random_state=0), forest()),
}
# The transform just before the trees, and the trainer.
MLNET = {
    "FastTree": ("NormalizeMeanVariance", "FastTree"),
    "FastForest": ("NormalizeBinning", "FastForest"),
    "LightGbm": ("NormalizeMinMax", "LightGbm"),
    "Pca": ("ProjectToPrincipalComponents", "FastTree"),
}
BEHIND_PCA = ["pca", "Pca"]


def train_mlnet(transform, trainer, path):
    load_mlnet()
    from Microsoft import ML
    from Microsoft.ML.Data import DataKind, TextLoader
    from Microsoft.ML.Trainers.FastTree import FastForestRegressionTrainer, FastTreeRegressionTrainer
    from Microsoft.ML.Trainers.LightGbm import LightGbmRegressionTrainer

    context, layout, table = ML.MLContext(1), TextLoader.Options(), TRAINING.assign(Label=AMOUNTS)
    table.to_csv(path.with_suffix(".tsv"), sep="\t", index=False, header=False, na_rep="NaN")
    layout.Columns = [
        TextLoader.Column(name, DataKind.String if name == "town" else DataKind.Single, at)
        for at, name in enumerate(table)
    ]
    data = ML.TextLoaderSaverCatalog.LoadFromTextFile(context.Data, str(path.with_suffix(".tsv")), layout)
    transforms = context.Transforms
    steps = [
        ML.CategoricalCatalog.OneHotEncoding(transforms.Categorical, "town"),
        ML.TransformExtensionsCatalog.Concatenate(transforms, "Joined", [*NUMBERS, "town"]),
    ]
    if trainer != "LightGbm":  # The other trainers drop a row that has a missing value.
        steps.append(ML.ExtensionsCatalog.ReplaceMissingValues(transforms, "Joined"))
    if transform.startswith("Normalize"):
        steps.append(getattr(ML.NormalizationCatalog, transform)(transforms, "Features", "Joined"))
    else:
        steps.append(getattr(ML.PcaCatalog, transform)(transforms, "Features", "Joined", rank=6, seed=1))
    catalog, options, count = {
        "FastTree": (ML.TreeExtensions, FastTreeRegressionTrainer.Options(), "NumberOfTrees"),
        "FastForest": (ML.TreeExtensions, FastForestRegressionTrainer.Options(), "NumberOfTrees"),
        "LightGbm": (ML.LightGbmExtensions, LightGbmRegressionTrainer.Options(), "NumberOfIterations"),
    }[trainer]
    setattr(options, count, 12)
    options.NumberOfThreads, options.NumberOfLeaves = 1, 30
    chain = ML.Data.EstimatorChain[ML.ITransformer]()
    for step in (*steps, getattr(catalog, trainer)(context.Regression.Trainers, options)):
        chain = chain.Append[ML.ITransformer](step)
    context.Model.Save(chain.Fit(data), data.Schema, str(path))


@dataclass(frozen=True)
class Exported:
    """A model's file and its right export, with the model's own answers for the witnesses."""

    model: object
    file: object
    result: object
    expected: np.ndarray


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @cache
    def export(name):
        folder = tmp_path_factory.mktemp("model")
        if name in PYTHON:
            joblib.dump(fitted := PYTHON[name]().fit(TRAINING, AMOUNTS), model := folder / "model.joblib")
            expected = fitted.predict(WITNESSES)
        else:
            train_mlnet(*MLNET[name], model := folder / "model.zip")
            singles = WITNESSES.astype(dict.fromkeys(NUMBERS, "float32"))
            columns = {column: singles[column].to_numpy() for column in singles}
            expected = mlnet.load(model).transform(columns, ["Score"])["Score"].to_numpy()
        result = bridge.export(model, GIVEN, folder / "model.onnx")
        assert result.verdict == "agrees"
        return Exported(model, folder / "model.onnx", result, expected)

    with engines_kept():
        yield export


def wrong_rows(file, expected):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    feed = {given.name: WITNESSES[[given.name]].to_numpy(TYPES[given.type]) for given in session.get_inputs()}
    return np.flatnonzero(~np.isclose(session.run(None, feed)[0].ravel(), expected, rtol=1e-3, atol=1e-3))


def listed(graph, name):
    """The attribute of this name, and its items. It holds them as a list, or as a tensor of doubles."""
    found = next(a for node in graph.node for a in node.attribute if a.name in (name, f"{name}_as_tensor"))
    return found, np.array(
        numpy_helper.to_array(found.t) if found.t.dims else helper.get_attribute_value(found)
    )


def change(graph, name, at, function):
    attribute, items = listed(graph, name)
    items[at] = function(items[at])
    value = numpy_helper.from_array(items) if attribute.t.dims else items.tolist()
    attribute.CopyFrom(helper.make_attribute(attribute.name, value))


def splits(graph):
    return listed(graph, "nodes_modes")[1] != b"LEAF"


def leaf(rng, graph):
    at = rng.integers(len(listed(graph, "target_weights")[1]))
    change(graph, "target_weights", at, lambda weight: weight + 0.25)


def threshold(rng, graph):
    at = rng.choice(np.flatnonzero(splits(graph)))
    change(graph, "nodes_values", at, lambda value: value + rng.choice([-0.01, 0.01]))


def missing_branch(rng, graph):
    reads_debt = listed(graph, "nodes_featureids")[1] == NUMBERS.index("debt")
    at = rng.choice(np.flatnonzero(splits(graph) & reads_debt))
    change(graph, "nodes_missing_value_tracks_true", at, lambda goes_left: 1 - goes_left)


def category(rng, graph):
    town = rng.choice(sorted({*TOWNS} - {*GIVEN.town})).encode()
    lists = [a.strings for node in graph.node for a in node.attribute]
    for texts in lists + [tensor.string_data for tensor in graph.initializer]:
        texts[:] = [text.upper() if text == town else text for text in texts]


def harmed_files(export, harm, rng, folder, tries):
    """Files that are wrong on some witnesses, and on so few that 20 rows would most likely miss them."""
    for number in range(tries):
        model, file = onnx.load(export.file), folder / f"{harm.__name__}_{number}.onnx"
        harm(rng, model.graph)
        onnx.save(model, file)
        if 0 < len(wrong_rows(file, export.expected)) < len(WITNESSES) / 25:
            yield file


def harms_of(name):
    yield from (leaf, category)
    if "bins" not in name and name != "FastForest":  # No value lies near a threshold between two bins.
        yield threshold
    if name in ("lightgbm", "xgboost", "histograms", "LightGbm"):  # The others follow an imputer.
        yield missing_branch


STEERED = [name for name in (*PYTHON, *MLNET) if name not in BEHIND_PCA]


@pytest.mark.parametrize("name", STEERED)
def test_the_right_file_agrees_on_rows_that_reach_every_leaf(name, exported):
    export = exported(name)
    assert not wrong_rows(export.file, export.expected).size
    result = bridge.validate(export.model, GIVEN, onnx=export.file)
    assert (result.verdict, result.coverage.reached) == ("agrees", leaves_in(export.file))


@pytest.mark.parametrize(
    ("name", "harm"), [(name, harm) for name in STEERED for harm in harms_of(name)] + [("pca", leaf)]
)
def test_twenty_rows_are_enough_to_find_one_harmful_change(name, harm, exported, rng, rounds, tmp_path):
    export, count = exported(name), rounds * (2 if harm is leaf else 1)
    files = [*islice(harmed_files(export, harm, rng, tmp_path, 40 * count), count)]
    verdicts = {file.name: bridge.validate(export.model, GIVEN, onnx=file).verdict for file in files}
    print(f"{name}, {harm.__name__}: {[*verdicts.values()].count('differs')} of {len(files)} caught")
    assert files and verdicts == dict.fromkeys(verdicts, "differs")


def leaves_in(file):
    """Those below a split. ML.NET's LightGbm has splits at infinity that send even NaN left."""
    names = (
        "treeids",
        "nodeids",
        "modes",
        "values",
        "missing_value_tracks_true",
        "truenodeids",
        "falsenodeids",
    )
    graph = onnx.load(file).graph
    nodes = {row[:2]: row[2:] for row in zip(*(listed(graph, f"nodes_{n}")[1] for n in names), strict=True)}

    def below(tree, node):
        mode, value, nan_goes_left, left, right = nodes[tree, node]
        if mode == b"LEAF":
            return int(node > 0)
        return below(tree, left) + (0 if value == np.inf and nan_goes_left else below(tree, right))

    return sum(below(*key) for key in nodes if key[1] == 0)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments)])
    return stop.value.code, *(" ".join(text.split()) for text in capsys.readouterr())


@pytest.mark.parametrize("name", ["forest", "FastTree"])
def test_each_report_says_how_much_the_rows_reached(name, exported, capsys, tmp_path):
    export, report, page = exported(name), tmp_path / "report.json", tmp_path / "report.html"
    GIVEN.to_csv(data := tmp_path / "rows.csv", index=False, na_rep="NaN")
    arguments = export.model, "--data", data, "--onnx", export.file, "--json", report, "--html", page
    code, text, _ = run(capsys, "validate", *arguments)
    coverage, leaves = json.loads(report.read_bytes())["coverage"], leaves_in(export.file)
    assert (code, coverage["leaves"], coverage["reached"]) == (0, leaves, leaves)
    reach = f"all {leaves} leaves, all {len(TOWNS)} categories"
    assert text.endswith(reach) and reach in page.read_text("utf-8")


def test_no_probe_leaves_only_the_users_rows(exported, capsys, tmp_path):
    export, report = exported("forest"), tmp_path / "report.json"
    fitted = joblib.load(export.model)
    reached = sum(len({*tree}) for tree in fitted[-1].apply(fitted[:-1].transform(GIVEN)).T)
    GIVEN.to_csv(data := tmp_path / "rows.csv", index=False)
    arguments = export.model, "--data", data, "--onnx", export.file, "--json", report, "--no-probe"
    code, text, _ = run(capsys, "validate", *arguments)
    found = json.loads(report.read_bytes())
    assert (code, found["rows"], found["probe"], found["coverage"]["reached"]) == (0, 20, None, reached)
    reach = f"{reached} of {leaves_in(export.file)} leaves, {GIVEN.town.nunique()} of {len(TOWNS)} categories"
    assert text.endswith(f"{reach} (on your rows only)")


@pytest.mark.parametrize("name", BEHIND_PCA)
def test_export_proves_trees_behind_pca_on_their_own_inputs(name, exported, monkeypatch, tmp_path):
    export = exported(name)
    monkeypatch.setattr(climbing, "_ROUNDS", 0)  # The search alone may reach every leaf.
    coverage = bridge.export(export.model, GIVEN, tmp_path / "model.onnx").coverage
    assert coverage.reached == coverage.leaves == leaves_in(export.file) and coverage.reached_alone
    # Rounding may take a rare row across a threshold, since no export computes PCA to the last bit.
    assert len(wrong_rows(export.file, export.expected)) < len(WITNESSES) / 1000


@pytest.mark.parametrize("name", BEHIND_PCA)
def test_export_writes_nothing_if_trees_are_wrong_on_their_own_inputs(
    name, exported, rng, monkeypatch, tmp_path
):
    model, choose_export = exported(name).model, proof.choose_export

    def with_a_wrong_leaf_when_alone(source, *others):
        export, *rest = choose_export(source, *others)
        if len(source.signature.stages) == 1:
            leaf(rng, (proto := onnx.load_from_string(export.content)).graph)
            export = replace(export, content=proto.SerializeToString())
        return export, *rest

    monkeypatch.setattr(proof, "choose_export", with_a_wrong_leaf_when_alone)
    result = bridge.export(model, GIVEN, tmp_path / "model.onnx")
    assert (result.verdict, result.stage, [*tmp_path.iterdir()]) == ("differs", result.stages[-1], [])


@pytest.mark.parametrize(("refused", "code"), [(11, 2), (20, 2), (9, 0)])
def test_nothing_is_written_if_the_model_refuses_most_rows(refused, code, capsys, tmp_path):
    strict = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["age"]))
    joblib.dump(make_pipeline(strict, forest()).fit(TRAINING, AMOUNTS), model := tmp_path / "model.joblib")
    GIVEN.assign(town=GIVEN.town.mask(GIVEN.index < refused, "Atlantis")).to_csv(
        data := tmp_path / "rows.csv", index=False
    )
    found, text, errors = run(capsys, "export", model, "--data", data, "-o", file := tmp_path / "model.onnx")
    assert (found, file.exists(), "AGREES" in text) == (code, not code, not code)
    assert not code or ("refuses" in errors and "Atlantis" in errors)


def reviews():
    rng = np.random.default_rng(0)
    words = [f"word{number}" for number in range(60)]
    return pd.DataFrame({"text": [" ".join(rng.choice(words, 6)) for _ in range(300)]})


@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (PolynomialFeatures(), TRAINING[["age", "rent"]][:300]),
        (make_pipeline(encoded(SimpleImputer()), PCA(6, random_state=0)), TRAINING[:300]),
        (make_column_transformer((CountVectorizer(), "text")), reviews()),
        (make_column_transformer((TfidfVectorizer(), "text")), reviews()),
    ],
    ids=["polynomial", "pca", "counts", "tf-idf"],
)
def test_rows_reach_most_leaves_behind_mixed_columns_and_words(step, rows, tmp_path):
    tree = DecisionTreeRegressor(max_leaf_nodes=150, random_state=0)
    model, file = make_pipeline(step, tree).fit(rows, AMOUNTS[rows.index]), tmp_path / "model.onnx"
    assert bridge.export(model, rows[:20], file).verdict == "agrees"
    result = bridge.validate(model, rows[:20], onnx=file)
    assert result.verdict == "agrees" and result.coverage.reached >= 0.9 * leaves_in(file)


@pytest.mark.parametrize("values", [["Bern", "Oslo", "Rome"], [40, 3, 7]])
def test_a_file_that_knows_one_more_category_differs(values, tmp_path):
    def fitted(rows):
        encoder = OneHotEncoder(handle_unknown="ignore")
        return make_pipeline(encoder, Ridge(fit_intercept=False)).fit(rows, rows.index % 3 + 1.0)

    rows, file = pd.DataFrame({"kind": values * 10}), tmp_path / "other.onnx"
    assert bridge.export(fitted(rows), rows, file).verdict == "agrees"
    fewer = rows[rows.kind != values[0]]
    verdicts = [bridge.validate(fitted(fewer), fewer, onnx=file, probe=p).verdict for p in (False, None)]
    assert verdicts == ["agrees", "differs"]


@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(), KNeighborsRegressor(3)],
        [SimpleImputer(), BaggingRegressor(KNeighborsRegressor(3), 2, bootstrap=False, random_state=0)],
        [SimpleImputer(), StandardScaler(), RadiusNeighborsRegressor(5 / 24**0.5, algorithm="brute")],
        [KNNImputer(n_neighbors=3), Ridge()],
    ],
    ids=["neighbors", "bagged", "radius", "imputer"],
)
def test_no_probe_row_lies_at_a_tie_of_distances(steps, tmp_path):
    """The training rows lie on a grid around 0, and the given rows lie off it."""
    grid = np.random.default_rng(0).permutation(np.mgrid[-8:9, -8:9].reshape(2, -1).T / 10)
    model = make_pipeline(*steps).fit(grid, AMOUNTS[: len(grid)])
    given = np.random.default_rng(1).uniform(-0.7, 0.7, (20, 2))
    result = bridge.export(model, given, tmp_path / "model.onnx")
    assert result.verdict == "agrees" and result.probes.rows > 20
