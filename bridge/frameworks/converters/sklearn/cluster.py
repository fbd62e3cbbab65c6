"""Clusters of rows, which are known by their centers, and clusters of features."""

import numpy as np

from bridge.building.norms import squared_norms
from bridge.building.operations.linear import linear
from bridge.building.values import DOUBLE, Value
from bridge.errors import UnsupportedError
from bridge.frameworks.converters.scores import dense, unconverted
from bridge.frameworks.converters.sklearn.neighbors import Points
from bridge.frameworks.converters.step import Made, Step, converter


@converter("KMeans MiniBatchKMeans")
def k_means(step: Step) -> Made:
    b, centers = step.b, dense(step.estimator.cluster_centers_)
    closeness = linear(b, step.given, 2 * centers.T, -(centers**2).sum(1))

    def distances() -> Value:
        return b("Sqrt", b("Relu", b("Sub", squared_norms(b, step.given, DOUBLE), closeness)))

    return step.gives(predict=lambda: b("ArgMax", closeness, axis=1), transform=distances)


@converter(
    "MeanShift AffinityPropagation", unconverted("nearest center", "builds the model from its centers")
)
def nearest_center(step: Step) -> Made:
    closeness = Points(step, step.estimator.cluster_centers_).closeness()
    return step.gives(predict=step.b("ArgMax", closeness, axis=1))


@converter("FeatureAgglomeration", unconverted("pooling", "averages each cluster of features"))
def pooling(step: Step) -> Made:
    model = step.estimator
    if model.pooling_func is not np.mean:
        raise UnsupportedError("Its pooling function is not exported. Use numpy.mean")
    members = model.labels_[:, None] == np.unique(model.labels_)
    return step.gives(transform=linear(step.b, step.given, members / members.sum(0)))
