"""Spam, after Kaggle notebooks, courses and scripts."""

import re
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from python_models.example import Example, named, of_script
from python_models.public.data import message_texts, messages
from python_models.public.steps import Step

STOP_WORDS = {"a", "and", "at", "is", "the"}


class Lengths(Step):
    def transform(self, X: Any) -> Any:
        return np.array([[len(text), len(text.split())] for text in X])


def letters_only(text: str) -> str:
    text = re.sub(r"http\S+", "", str(text))
    return re.sub(r"[^a-z0-9\s]", "", text.lower())


def without_stop_words(text: str) -> str:
    return " ".join(word for word in letters_only(text).split() if word not in STOP_WORDS)


def cleaned_by(clean: Any, model: Any) -> Any:
    def train(rows: Any, labels: Any) -> Any:
        vectorizer = TfidfVectorizer(max_features=500)
        model.fit(vectorizer.fit_transform(rows["text"].apply(clean)), labels)
        return lambda frame: model.predict(vectorizer.transform(frame["text"].apply(clean)))

    return train


def all_of() -> list[Example]:
    words = make_pipeline(FunctionTransformer(lambda x: x["text"]), CountVectorizer())
    numbers = make_pipeline(FunctionTransformer(lambda x: x[["links", "hour"]]), SimpleImputer())
    linear = LogisticRegression(max_iter=500)
    return [
        named(
            "Spam notebook: TF-IDF and LinearSVC", message_texts, TfidfVectorizer(), LinearSVC(random_state=0)
        ),
        named(
            "Spam course: lengths from a list comprehension",
            message_texts,
            make_union(TfidfVectorizer(), Lengths()),
            linear,
        ),
        named(
            "Spam course: lambdas that select columns for a union",
            messages,
            make_union(words, numbers),
            linear,
        ),
        of_script(
            "Spam script: cleaning with `re.sub`", messages, cleaned_by(letters_only, LogisticRegression())
        ),
        of_script(
            "Spam script: stop words removed by hand",
            messages,
            cleaned_by(without_stop_words, MultinomialNB()),
        ),
    ]
