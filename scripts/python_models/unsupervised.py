"""Clustering, decomposition and feature selection"""

from collections.abc import Iterator

from sklearn import cluster, decomposition, feature_selection, kernel_approximation, mixture
from sklearn.covariance import EllipticEnvelope
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.preprocessing import StandardScaler
from sklearn.random_projection import SparseRandomProjection
from sklearn.svm import LinearSVC

from python_models.example import Example, cancer, diabetes, digits, iris, of_steps, wine


def all_of() -> Iterator[Example]:
    scale = StandardScaler()
    yield of_steps(wine, scale, cluster.KMeans(n_clusters=3))
    yield of_steps(digits, cluster.MiniBatchKMeans(n_clusters=10))
    yield of_steps(wine, scale, cluster.MeanShift(bandwidth=3.5))
    yield of_steps(iris, mixture.GaussianMixture(n_components=3))
    yield of_steps(wine, mixture.BayesianGaussianMixture(n_components=3, covariance_type="diag"))
    yield of_steps(wine, EllipticEnvelope())
    yield of_steps(digits, decomposition.PCA(n_components=20), LogisticRegression())
    yield of_steps(cancer, decomposition.PCA(n_components=10, whiten=True))
    yield of_steps(digits, decomposition.TruncatedSVD(n_components=10))
    yield of_steps(wine, scale, decomposition.KernelPCA(n_components=4, kernel="rbf"))
    yield of_steps(wine, decomposition.FastICA(n_components=4))
    yield of_steps(wine, scale, decomposition.FactorAnalysis(n_components=3))
    yield of_steps(wine, LinearDiscriminantAnalysis(), LogisticRegression())
    yield of_steps(wine, scale, NeighborhoodComponentsAnalysis(n_components=2), KNeighborsClassifier())
    yield of_steps(digits, SparseRandomProjection(n_components=20))
    yield of_steps(digits, cluster.FeatureAgglomeration(n_clusters=16))
    yield of_steps(wine, scale, kernel_approximation.Nystroem(n_components=30), LinearSVC())
    yield of_steps(cancer, scale, kernel_approximation.RBFSampler(gamma=0.02), SGDClassifier())
    yield of_steps(iris, feature_selection.SelectKBest(k=3), LinearSVC())
    yield of_steps(digits, feature_selection.VarianceThreshold(threshold=1.0))
    yield of_steps(diabetes, scale, feature_selection.SelectFromModel(LassoCV()), Ridge())
    yield of_steps(wine, scale, feature_selection.RFE(LogisticRegression()))
