"""The files in managed/: programs of the managed runtime, each with some rows and ONNX Runtime's answers.

The files are frozen: they show that what was once written still runs. This script only writes one that is
missing, so add a model here for each new kernel.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from sklearn import ensemble, svm
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bridge
from bridge.building.builder import Builder
from bridge.building.finishing import finish, pruned
from bridge.building.operations import ngrams, tokenize
from bridge.building.operations.hash import Hash
from bridge.building.operations.lookup import place_in
from bridge.building.operations.normalize_text import NormalizeText
from bridge.building.operations.word_vectors import WordVectors
from bridge.building.values import DOUBLE, FLOAT, INT64, STRING, Value
from bridge.managed import Compiler

FOLDER = Path(__file__).parent / "managed"
RANDOM = np.random.default_rng(0)
WORDS = ["good", "bad", "très", "No 12", "fine!"]
ROWS = pd.DataFrame(
    {
        "x": RANDOM.normal(size=200).round(2),
        "y": RANDOM.normal(size=200).round(2),
        "city": RANDOM.choice(["Oslo", "Rome", "Lima"], 200),
        "day": [f"2024-{1 + row % 12:02}-{1 + row % 28:02}" for row in range(200)],
        "text": [" ".join(RANDOM.choice(WORDS, 4)) for _ in range(200)],
    }
)


def own_code(frame):
    text = frame["text"].str
    return pd.DataFrame(
        {
            "month": pd.to_datetime(frame["day"], format="%Y-%m-%d").dt.month,
            "number": text.extract(r"(\d+)", expand=False).astype(float).fillna(0),
            "length": text.upper().str.replace("A", "xx").str[2:].str.split(" ").str[0].str.len(),
            "praise": (frame["city"] + frame["text"]).str.contains("o.*d"),
            "size": np.log1p(frame["x"].abs()).clip(0.1, 1) ** frame["y"],
        }
    )


def exported(*steps):
    model = make_pipeline(*steps).fit(ROWS, np.digitize(ROWS["x"] + ROWS["y"], [-0.5, 0.5]))
    with tempfile.TemporaryDirectory() as folder:
        export = bridge.export(model, ROWS, Path(folder, "model.onnx"), runtime="managed").export
    return export.content, export.program


def tokens():
    """The operations of ML.NET's text and hashing stages."""
    b = Builder()

    def one(operation, given, dtype, width=0):
        return b.apply(operation, [given], Value(dtype, width))[0]

    text, x = b.input("text", STRING, ["N", 1]), b.input("x", DOUBLE, ["N", 1])
    plain = one(NormalizeText({"è": "e", "!": ""}, False), text, STRING, 1)
    keys = place_in(b, one(tokenize.TokenizeWords(" "), plain, STRING), ["good", "tres", "fine"])
    letters = one(tokenize.TokenizeCharacters(True, False), text, INT64)
    made = [one(Hash(7, 16), column, INT64, 1) for column in (text, x, b.cast(x, FLOAT))]
    made.append(ngrams.counts(b, ngrams.CountNgrams([(1,), (2, 3), (1, 1)], 1, 3), [keys]).dense(b))
    made.append(ngrams.counts(b, ngrams.HashNgrams(4, [2], 0, [65535], 7, False, True), [letters]).dense(b))
    made.append(one(WordVectors(np.float32([[1], [-2], [4]])), keys, FLOAT, 3))
    for at, value in enumerate(made):
        b.output(f"y{at}", value, None)
    export = finish(pruned(b), b, ())
    return export.content, Compiler().sealed(Compiler().compiled(export), {})


def numbers():
    return make_column_transformer((pre.StandardScaler(), ["x", "y"]))


MODELS = {
    "columns": lambda: exported(
        make_column_transformer(
            (pre.KBinsDiscretizer(3, strategy="uniform"), ["x"]),
            (pre.OneHotEncoder(handle_unknown="ignore"), ["city"]),
            (TfidfVectorizer(ngram_range=(1, 2), strip_accents="ascii", max_features=9), "text"),
        ),
        LogisticRegression(),
    ),
    "own_code": lambda: exported(pre.FunctionTransformer(own_code), pre.MinMaxScaler(), LogisticRegression()),
    "forest": lambda: exported(numbers(), ensemble.RandomForestClassifier(2, max_depth=3, random_state=0)),
    "boosting": lambda: exported(numbers(), ensemble.GradientBoostingRegressor(n_estimators=3, max_depth=2)),
    "svm": lambda: exported(numbers(), svm.SVC(C=100, probability=True, random_state=0)),
    "tokens": tokens,
}

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, make in MODELS.items():
        if not (path := FOLDER / f"{name}.managed").exists():
            content, program = make()
            session = onnxruntime.InferenceSession(content)
            inputs = {port.name: ROWS[[port.name]][:8].to_numpy() for port in session.get_inputs()}
            outputs = [output.tolist() for output in session.run(None, inputs)]
            rows = {"inputs": {key: column.tolist() for key, column in inputs.items()}, "outputs": outputs}
            path.with_suffix(".json").write_text(json.dumps(rows) + "\n")
            path.write_bytes(program)
