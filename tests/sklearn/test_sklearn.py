"""The scikit-learn estimators: its own checks, its own estimators on the clean rows, hard data."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from pytest import approx
from scipy import optimize, special
from sklearn.base import is_classifier
from sklearn.covariance import EmpiricalCovariance
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import steadyfit as sf
from steadyfit.sklearn import (
    MLqClassifier,
    MLqCovariance,
    MLqGaussianMixture,
    MLqOutlierDetector,
    MLqRegressor,
)

SLOPES = np.array([1.0, -0.5, 0.25])


def cloud(n=300, junk=30, seed=0):
    table = np.random.default_rng(seed).normal(size=(n, 3)) @ np.triu(np.ones((3, 3)))
    table[:junk] += [15, -15, 15]
    return table


def design(n=400):
    rng = np.random.default_rng(1)
    return rng, rng.normal(size=(n, 3))


def logistic_fit(columns, labels):
    def score(beta):
        return (labels - special.expit(columns @ beta)) @ columns

    return optimize.root(score, np.zeros(columns.shape[1])).x


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
@parametrize_with_checks(
    [
        MLqCovariance(),
        MLqOutlierDetector(),
        MLqOutlierDetector(contamination=0.1),
        MLqRegressor(),
        MLqRegressor(family="gamma"),
        MLqClassifier(),
    ]
)
def test_estimator_checks(estimator, check):
    compares_weights = "sample_weight_equivalence" in check.func.__name__
    if compares_weights and is_classifier(estimator) and sklearn.__version__.startswith("1.6"):
        pytest.skip("scikit-learn 1.6 gives the two fits that it compares different classes")
    check(estimator)


def test_without_scikit_learn_the_import_says_how_to_install_it():
    code = "import sys; sys.modules['sklearn'] = None; import steadyfit.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'steadyfit[sklearn]'" in done.stderr


@pytest.mark.parametrize("centred", [False, True])
def test_covariance_is_that_of_the_clean_rows(centred):
    table = cloud() + 0.5
    ours = MLqCovariance(assume_centered=centred).fit(table)
    clean = EmpiricalCovariance(assume_centered=centred).fit(table[30:])
    assert ours.location_ == approx(clean.location_, abs=0.05)
    assert ours.covariance_ == approx(clean.covariance_, abs=0.15)
    assert ours.precision_ @ ours.covariance_ == approx(np.eye(3), abs=1e-9)
    assert ours.dist_[30:] == approx(clean.mahalanobis(table[30:]), rel=0.15, abs=0.2)
    assert ours.score(table[30:]) == approx(clean.score(table[30:]), abs=0.01)
    assert not ours.support_[:30].any() and ours.support_[30:].mean() > 0.98


def test_distances_do_not_depend_on_units():
    table = cloud()
    expected = MLqCovariance().fit(table).dist_
    assert MLqCovariance().fit(table * [1e-9, 1, 1e9]).dist_ == approx(expected, rel=1e-4)


@pytest.mark.parametrize("extra", ["sum", "constant", "dummy"])
def test_a_degenerate_column_leaves_the_covariance_robust(extra):
    table = cloud()
    column = {"sum": table.sum(axis=1), "constant": np.full(300, 0.1)}.get(extra)
    table = np.column_stack([table, np.arange(300) % 5 == 0 if column is None else column])
    with pytest.warns(sf.FitWarning, match="no fit.*(singular|hyperplane|Too few rows)"):
        ours = MLqOutlierDetector().fit(table)
    assert ours.covariance_ == approx(np.cov(table[30:].T), rel=0.1, abs=0.03)
    flags = ours.predict(table)
    assert (flags[:30] == -1).all() and (flags[30:] == 1).mean() > 0.93
    assert (ours.predict(table[30:] + np.array([0, 0, 0, 3])) == -1).all()


def test_more_columns_than_rows_give_an_invertible_covariance():
    table = np.random.default_rng(0).normal(size=(8, 20))
    with pytest.warns(sf.FitWarning, match="no fit.*(singular|hyperplane|Too few rows)"):
        ours = MLqCovariance().fit(table)
    assert np.linalg.cond(ours.covariance_) < 1e3


def test_the_detector_keeps_its_rate_on_new_rows():
    table, new = cloud(2000, 300), cloud(20_000, 0, seed=1)
    detector = MLqOutlierDetector().fit(table)
    assert (detector.predict(table[:300]) == -1).all()
    assert (detector.predict(new) == -1).mean() == approx(0.025, abs=0.012)  # 3 errors
    assert (MLqOutlierDetector(contamination=0.2).fit_predict(table) == -1).sum() == 400


# At q = 1 the junk counts, and looks like unequal scatter.
@pytest.mark.filterwarnings("ignore:The scatter:steadyfit.FitWarning")
def test_the_regressor_in_a_pipeline_matches_least_squares_on_the_clean_rows():
    rng, table = design()
    y = 2 + table @ SLOPES + rng.normal(size=400)
    y[:20] += 50
    table[20:40, 0] += 10
    frame = pd.DataFrame(table, columns=["a", "Intercept", "c"])
    search = GridSearchCV(MLqRegressor(), {"q": ["auto", 1]}, scoring="neg_median_absolute_error")
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), search).fit(frame, y)
    clean = LinearRegression().fit(table[40:], y[40:]).predict(table[40:])
    assert pipeline.predict(frame[40:]) == approx(clean, abs=0.2)
    assert search.best_estimator_.outliers_[:20].all()


@pytest.mark.parametrize("intercept", [True, False])
def test_q_of_one_gives_the_plain_fits(intercept):
    rng, table = design()
    exact = {"fit_intercept": intercept, "solver": "newton-cholesky", "tol": 1e-10}
    counts = rng.poisson(np.exp(table @ SLOPES))
    ours = MLqRegressor(family="poisson", q=1, fit_intercept=intercept).fit(table, counts)
    plain = PoissonRegressor(alpha=0, **exact).fit(table, counts)
    assert ours.predict(table) == approx(plain.predict(table), rel=1e-5)
    labels = np.where(rng.random(400) < special.expit(table @ SLOPES), "yes", "no")
    ours = MLqClassifier(q=1, fit_intercept=intercept).fit(table, labels)
    columns = np.column_stack([table, np.ones(400)]) if intercept else table
    chances = special.expit(columns @ logistic_fit(columns, labels == "yes"))
    assert ours.predict_proba(table)[:, 1] == approx(chances, abs=1e-5)


def test_the_classifier_resists_far_mislabelled_rows():
    rng, table = design(1000)
    labels = rng.random(1000) < special.expit(table @ (2 * SLOPES))
    table[:40, 0], labels[:40] = table[:40, 0] + 10, False
    clean = logistic_fit(np.column_stack([table, np.ones(1000)])[40:], labels[40:])
    assert MLqClassifier().fit(table, labels).coef_[0] == approx(clean[:3], abs=0.25)


def test_dependent_columns_leave_the_regressor_robust():
    rng, table = design()
    y = table @ SLOPES + rng.normal(size=400) + 50 * (np.arange(400) < 40)
    wide = np.column_stack([np.full(400, 3.0), table, table.sum(axis=1)])
    with pytest.warns(sf.FitWarning, match=r"columns \[0, 4\]"):
        ours = MLqRegressor().fit(wide, y)
    assert ours.predict(wide) == approx(MLqRegressor().fit(table, y).predict(table))


@pytest.mark.parametrize("junk", [0, 40])
def test_an_exact_fit_is_found(junk):
    table = design()[1]
    y = 2 + table @ SLOPES + 50 * (np.arange(400) < junk)
    with pytest.warns(sf.FitWarning, match="exact"):
        ours = MLqRegressor().fit(table, y)
    assert [ours.intercept_, *ours.coef_] == approx([2, *SLOPES], abs=1e-3)
    assert ours.outliers_.nonzero()[0].tolist() == list(range(junk))


def test_impossible_responses_stay_an_error():
    with pytest.raises(sf.DataError, match="poisson family needs"):
        MLqRegressor(family="poisson").fit(cloud(), -np.arange(300))


def test_separable_classes_are_separated():
    table = design()[1] * [1e-6, 1, 1e6]
    labels = table[:, 0] > 0
    with pytest.warns(sf.FitWarning, match="(?i)separat"):
        assert MLqClassifier().fit(table, labels).score(table, labels) > 0.97


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (MLqRegressor(family="binomial"), "Unknown family"),
        (MLqRegressor(q=-1), "above 0"),
        (MLqCovariance(q="best"), "Unknown strategy"),
        (MLqOutlierDetector(contamination=0.7), "at most 0.5"),
        (MLqClassifier(), "OneVsRestClassifier"),
    ],
)
def test_bad_options_are_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(cloud(), np.arange(300) % 3)


@pytest.mark.parametrize("kind", [MLqRegressor, MLqClassifier])
def test_a_column_of_ones_leaves_the_intercept_its_work(kind):
    rng, table = design()
    y = 1 + table @ SLOPES + rng.normal(0, 1.8, 400)
    y = y > 0 if kind is MLqClassifier else y
    ours, bare = (
        make_pipeline(PolynomialFeatures(2, include_bias=bias), kind()).fit(table, y)[-1]
        for bias in (True, False)
    )
    assert ours.coef_.ravel() == approx([0, *bare.coef_.ravel()])
    assert ours.intercept_ == approx(bare.intercept_)


def test_sparse_indicators_of_every_level_give_the_levels_means():
    level = np.arange(300)[:, None] % 3
    y = 10 * level[:, 0] + np.random.default_rng(0).normal(0, 0.1, 300) + 99 * (np.arange(300) < 9)
    encoder = OneHotEncoder(categories=[[0, 1, 2, 3]])
    ours = make_pipeline(encoder, MLqRegressor()).fit(level, y)
    assert ours.predict(level[:3]) == approx([0, 10, 20], abs=0.05)
    assert ours[-1].coef_[2:].tolist() == [0, 0]


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_sample_weights_give_the_weighted_fit_to_the_clean_rows(scale):
    rng, table = design()
    y, weights = table @ SLOPES + rng.normal(size=400), rng.uniform(0.2, 3, 400)
    y[:20] += 50
    weights[20:30] = 0
    ours = MLqRegressor(n_jobs=1).fit(table, y, sample_weight=scale * weights)
    clean = LinearRegression().fit(table[20:], y[20:], sample_weight=weights[20:])
    assert ours.coef_ == approx(clean.coef_, abs=0.01)
    rows = cloud(400)
    detector = MLqOutlierDetector(n_jobs=1).fit(rows, sample_weight=scale * weights)
    assert detector.location_ == approx(np.average(rows[30:], 0, weights[30:]), abs=0.01)
    assert detector.offset_ == approx(MLqOutlierDetector().fit(rows, sample_weight=weights).offset_)


@pytest.mark.parametrize("weight", [-1.0, np.nan, np.inf, 0.0])
def test_bad_sample_weights_are_refused(weight):
    with pytest.raises(ValueError, match="sample_weight"):
        MLqCovariance().fit(cloud(), sample_weight=np.full(300, weight))


def test_a_mixture_of_too_few_rows_says_that_it_is_a_plain_normal():
    table = cloud(6, 1)
    with pytest.warns(sf.FitWarning, match="does not resist outliers"):
        assert MLqGaussianMixture().fit(table).means_[0] == approx(table.mean(axis=0))
