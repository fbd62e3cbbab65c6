"""Linear models, kernel methods, neighbors and networks"""

from collections.abc import Iterator

from sklearn import discriminant_analysis, gaussian_process, linear_model, naive_bayes, neighbors, svm
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

from python_models.example import Example, cancer, diabetes, digits, iris, of_steps, wine


def all_of() -> Iterator[Example]:
    scale = StandardScaler()
    yield of_steps(iris, linear_model.LogisticRegression(max_iter=1000))
    yield of_steps(wine, linear_model.RidgeClassifier())
    yield of_steps(wine, scale, linear_model.SGDClassifier(loss="log_loss"))
    yield of_steps(cancer, scale, linear_model.SGDClassifier(loss="modified_huber"))
    yield of_steps(digits, linear_model.Perceptron())
    yield of_steps(diabetes, linear_model.LinearRegression())
    yield of_steps(diabetes, scale, linear_model.LassoCV())
    yield of_steps(diabetes, linear_model.BayesianRidge())
    yield of_steps(diabetes, scale, linear_model.PoissonRegressor())
    yield of_steps(diabetes, linear_model.RANSACRegressor())
    yield of_steps(diabetes, PLSRegression())
    yield of_steps(iris, discriminant_analysis.LinearDiscriminantAnalysis())
    yield of_steps(cancer, discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"))
    yield of_steps(wine, discriminant_analysis.QuadraticDiscriminantAnalysis())
    yield of_steps(cancer, naive_bayes.GaussianNB())
    yield of_steps(digits, naive_bayes.MultinomialNB())
    yield of_steps(digits, naive_bayes.BernoulliNB(binarize=7.5))
    yield of_steps(cancer, scale, svm.LinearSVC())
    yield of_steps(cancer, scale, svm.SVC())
    yield of_steps(digits, svm.SVC(gamma=0.001))
    yield of_steps(iris, svm.NuSVC(kernel="poly"))
    yield of_steps(wine, scale, svm.SVC(probability=True))
    yield of_steps(diabetes, scale, svm.SVR(C=100))
    yield of_steps(wine, scale, svm.OneClassSVM(nu=0.1))
    yield of_steps(diabetes, scale, KernelRidge(kernel="rbf"))
    yield of_steps(wine, scale, neighbors.KNeighborsClassifier())
    yield of_steps(diabetes, scale, neighbors.KNeighborsRegressor(weights="distance"))
    yield of_steps(wine, scale, neighbors.NearestCentroid())
    yield of_steps(cancer, scale, MLPClassifier(hidden_layer_sizes=(20,)))
    yield of_steps(diabetes, scale, MLPRegressor(hidden_layer_sizes=(20, 10), activation="tanh"))
    noisy = gaussian_process.GaussianProcessRegressor(kernels.RBF() + kernels.WhiteKernel(), normalize_y=True)
    yield of_steps(diabetes, scale, noisy)
