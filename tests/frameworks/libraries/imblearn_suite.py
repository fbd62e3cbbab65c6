"""imbalanced-learn's pipelines and ensembles."""

import pytest
from imblearn import ensemble
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder

pytestmark = pytest.mark.slow(suite="libraries")


def resampling():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]), remainder="passthrough"
    )
    steps = (
        RandomUnderSampler(random_state=0),
        columns,
        SMOTE(random_state=0),
        LogisticRegression(max_iter=500),
    )
    return make_pipeline(*steps)


def test_samplers_are_skipped_and_stay_in_the_users_object(training, unseen, assert_exported):
    rows, y = training
    model = GridSearchCV(resampling(), {"smote__k_neighbors": [2, 3]}, cv=2).fit(rows, y > 8)
    assert_exported(model, rows, unseen, model.predict_proba(unseen))
    assert len(model.best_estimator_.steps) == 4


def test_traced_code_calls_a_pipeline(training, unseen, assert_exported):
    rows, y = training
    model = resampling().fit(rows, y > 8)
    assert_exported(
        lambda frame: model.predict_proba(frame)[:, 1], rows, unseen, model.predict_proba(unseen)[:, 1]
    )


@pytest.mark.parametrize("name", ["BalancedRandomForest", "BalancedBagging", "EasyEnsemble", "RUSBoost"])
def test_an_ensemble_predicts_as_its_base_does(name, training, unseen, assert_exported):
    rows, other = training[0][["size", "kids"]], unseen[["size", "kids"]]
    model = getattr(ensemble, f"{name}Classifier")(n_estimators=3, random_state=0).fit(rows, training[1] > 8)
    assert_exported(model, rows, other, model.predict_proba(other))
