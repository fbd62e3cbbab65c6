"""Naive Bayes classifiers. The discrete ones add the prior last, as scikit-learn does, so ties stay ties."""

import numpy as np

from bridge import ir
from bridge.building.columns import Features, OneHot
from bridge.building.mapping import above
from bridge.building.operations.linear import linear
from bridge.building.values import INT64
from bridge.frameworks.converters.scores import dense, from_log_likelihoods, weighted_squares
from bridge.frameworks.converters.step import Made, Step, converter


def _classified(step: Step, features: Features, weights: object, prior: object) -> Made:
    return from_log_likelihoods(step, step.b("Add", linear(step.b, features, weights), prior))


@converter("MultinomialNB")
def multinomial(step: Step) -> Made:
    return _classified(step, step.given, step.estimator.feature_log_prob_.T, step.estimator.class_log_prior_)


@converter("ComplementNB")
def complement(step: Step) -> Made:
    return from_log_likelihoods(step, linear(step.b, step.given, step.estimator.feature_log_prob_.T))


@converter("BernoulliNB")
def bernoulli(step: Step) -> Made:
    model, b, flags = step.estimator, step.b, step.given
    if (limit := model.binarize) is not None:
        dtype = ir.DataType.from_numpy(np.result_type(step.float_type.numpy(), limit))
        flags = above(b, flags, dtype, limit)
    absent = np.log(1 - np.exp(model.feature_log_prob_))
    return _classified(
        step, flags, (model.feature_log_prob_ - absent).T, model.class_log_prior_ + absent.sum(1)
    )


@converter("CategoricalNB")
def categorical(step: Step) -> Made:
    model, b = step.estimator, step.b
    counts = [table.shape[1] for table in model.feature_log_prob_]
    # scikit-learn refuses any other code. Here it counts for no class.
    known = b("And", b("Greater", step.x, -1), b("Less", step.x, counts))
    codes = b.cast(b("Where", known, step.x, counts), INT64)
    forms = [OneHot.of(b("Gather", codes, [at], axis=1), n + 1, range(n)) for at, n in enumerate(counts)]
    return _classified(
        step, Features.of(*forms), np.hstack(model.feature_log_prob_).T, model.class_log_prior_
    )


@converter("GaussianNB")
def gaussian(step: Step) -> Made:
    model, variances = step.estimator, dense(step.estimator.var_)
    with np.errstate(divide="ignore"):
        offsets = np.log(dense(model.class_prior_)) - np.log(2 * np.pi * variances).sum(1) / 2
        weights = -0.5 / variances
    return from_log_likelihoods(step, weighted_squares(step.b, step.x, model.theta_, weights, offsets))
