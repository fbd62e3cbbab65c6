"""Text"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from python_models.example import Data, Example

_GOOD = "good great tasty délicieux schön καλός σοφός отлично 美味しい 좋아요 güzel 🙂 5_stars"
_BAD = "bad awful cold déçu scheußlich κακός ужасно まずい 별로 kötü 😞 never-again"
_PLAIN = "the a I was not very don't food café cafe\u0301 Straße İstanbul 東京 42 3.5 meal e-mail हिन्दी ﬁsh"


@cache
def reviews() -> Data:
    """Made up, since no bundled data set has text: several scripts, mixed case, and some empty texts."""
    random, texts = np.random.default_rng(0), []
    targets = random.integers(2, size=600)
    for target in targets:
        pool = f"{(_BAD, _GOOD)[target]} {_PLAIN} {_PLAIN} good bad".split()
        words = [pool[at] for at in random.integers(len(pool), size=random.integers(16))]
        cased = [(word, word, word.title(), word.upper())[random.integers(4)] for word in words]
        texts.append("".join(word + (" ", " ", " ", ", ", "!  ")[random.integers(5)] for word in cased))
    return pd.Series(texts, dtype=object), targets


def tickets() -> Data:
    texts, targets = reviews()
    channels = np.array(["web", "téléphone", "app"])[np.arange(len(texts)) % 3]
    columns = {"subject": texts.str[:20], "body": texts, "channel": channels, "length": texts.str.len()}
    return pd.DataFrame(columns), targets


def _pipeline(name: str, *steps: Any, data: Any = reviews) -> Example:
    return Example(name, data, lambda: make_pipeline(*steps))


def all_of() -> Iterator[Example]:
    yield _pipeline("TfidfVectorizer, LogisticRegression", TfidfVectorizer(), LogisticRegression())
    yield _pipeline("CountVectorizer, MultinomialNB", CountVectorizer(), MultinomialNB())
    yield _pipeline(
        "CountVectorizer of bigrams, TfidfTransformer, SGDClassifier",
        CountVectorizer(ngram_range=(1, 2)),
        TfidfTransformer(),
        SGDClassifier(random_state=0),
    )
    yield _pipeline(
        "TfidfVectorizer with stop words and sublinear counts, ComplementNB",
        TfidfVectorizer(stop_words="english", sublinear_tf=True, ngram_range=(1, 2), min_df=2),
        ComplementNB(),
    )
    yield _pipeline(
        "Binary CountVectorizer without accents, BernoulliNB",
        CountVectorizer(binary=True, strip_accents="unicode"),
        BernoulliNB(),
    )
    yield _pipeline(
        "TfidfVectorizer of characters within words, LinearSVC",
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)),
        LinearSVC(random_state=0),
    )
    yield _pipeline(
        "FeatureUnion of word and character TF-IDF, Ridge",
        make_union(TfidfVectorizer(), TfidfVectorizer(analyzer="char", ngram_range=(1, 3))),
        Ridge(),
    )
    yield _pipeline(
        "TfidfVectorizer with its own token pattern, RandomForestClassifier",
        TfidfVectorizer(token_pattern=r"\w+(?:['-]\w+)*", strip_accents="ascii"),
        RandomForestClassifier(20, random_state=0),
    )
    yield _pipeline(
        "TfidfVectorizer, TruncatedSVD", TfidfVectorizer(max_df=0.5), TruncatedSVD(10, random_state=0)
    )
    yield _pipeline("HashingVectorizer, SGDClassifier", HashingVectorizer(), SGDClassifier(random_state=0))
    yield _pipeline(
        "Two text columns, a category and a number, LogisticRegression",
        make_column_transformer(
            (CountVectorizer(lowercase=False), "subject"),
            (TfidfVectorizer(ngram_range=(1, 2)), "body"),
            (OneHotEncoder(handle_unknown="ignore"), ["channel"]),
            (StandardScaler(), ["length"]),
        ),
        LogisticRegression(),
        data=tickets,
    )
