"""Estimators that fit one estimator for each of several targets."""

import numpy as np

from bridge.building.columns import Features
from bridge.building.values import DOUBLE
from bridge.frameworks import answers
from bridge.frameworks.converters.scores import combining, dense
from bridge.frameworks.converters.sklearn.multiclass import positive
from bridge.frameworks.converters.step import Made, Step, converter


@converter("MultiOutputClassifier MultiOutputRegressor", combining("several targets"))
def several_targets(step: Step) -> Made:
    parts = [step.inner(member, step.wanted) for member in step.estimator.estimators_]
    return {name: Features.joined([part[name] for part in parts]) for name in step.wanted}


@converter("ClassifierChain RegressorChain", combining("chain"))
def chain(step: Step) -> Made:
    model, b = step.estimator, step.b
    passed = getattr(model, "chain_method_", "predict")
    method = passed.replace("_log", "")
    methods = dict.fromkeys([*step.wanted.values(), method])
    given, sample, links = step.given.cast(b, DOUBLE), dense(step.sample), []
    for member in model.estimators_:
        links.append({name: positive(step, member, name, given=given, sample=sample) for name in methods})
        added = links[-1][method] if method == passed else b("Log", links[-1][method])
        given = Features.joined([given, Features.of(added)])
        with answers.quietly():
            sample = np.hstack([sample, answers.matrix(getattr(member, passed)(sample))[:, -1:]])
    ordered = [links[place] for place in np.argsort(model.order_)]
    return {name: Features.of(*(link[wanted] for link in ordered)) for name, wanted in step.wanted.items()}
