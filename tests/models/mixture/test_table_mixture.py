"""Mixtures of multivariate normals, against scikit-learn on the clean rows."""

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import parametrize_with_checks

import steadyfit as sf
from steadyfit.sklearn import MLqGaussianMixture

G = np.random.default_rng
AUTO = sf.Mixture("multivariate_normal")
MEANS = np.array([[0, 0, 0], [5, 3, 0], [0, 9, 4]])


def clusters(seed=0, sizes=(300, 200, 100)):
    noise = G(seed).normal(size=(sum(sizes), 3)) @ [[1, 0.4, 0], [0, 1, 0], [0, 0.3, 0.8]]
    return np.repeat(MEANS, sizes, axis=0) + noise


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
def test_the_fit_is_maximum_likelihood(kind):
    x = clusters()
    ours = MLqGaussianMixture(3, covariance_type=kind).fit(x)
    peer = GaussianMixture(3, covariance_type=kind, means_init=MEANS, tol=1e-9, random_state=0).fit(
        x
    )
    for name in ("weights_", "means_", "covariances_", "precisions_"):
        assert getattr(ours, name) == pytest.approx(getattr(peer, name), abs=5e-3)
    assert ours.bic(x) == pytest.approx(peer.bic(x), abs=0.05)
    assert (ours.predict(x) == peer.predict(x)).mean() > 0.995


@pytest.mark.parametrize("junk", ["scatter", "codes"])
def test_junk_changes_neither_the_number_nor_the_estimates(junk):
    x, extra = clusters(1), G(2).uniform(-40, 40, (60, 3))
    if junk == "codes":
        extra = np.c_[x[:60, :2], np.full(60, -9.0)]
    clean, fit = sf.fit(x, AUTO), sf.fit(np.r_[x, extra], AUTO)
    assert fit.params == pytest.approx(clean.params, abs=0.05)
    assert fit.outliers[600:].mean() > 0.95
    assert fit.outliers[:600].mean() < 0.01
    assert fit.membership.sum(axis=1) == pytest.approx(1.0 - fit.outliers)


def test_order_units_and_dask_change_nothing():
    import dask.array as da

    x, units = np.r_[clusters(3), [[99, 0, 0]]], np.array([1e-5, 1, 1e6])
    fit = sf.fit(x, AUTO)
    for same in (G(0).permutation(x), da.from_array(x, (250, 3))):
        assert sf.fit(same, AUTO).params == pytest.approx(fit.params, abs=1e-8)
    for ours, scaled in zip(fit.components, sf.fit(x * units, AUTO).components, strict=True):
        assert scaled.params["mean"] / units == pytest.approx(ours.params["mean"], abs=1e-3)


def test_errors_agree_with_the_bootstrap_where_components_overlap():
    x = G(4).normal(size=(1000, 2)) + np.repeat([[0, 0], [3, 0]], [600, 400], axis=0)
    fit = sf.fit(x, sf.Mixture("multivariate_normal", 2))
    assert fit.se == pytest.approx(fit.bootstrap(120).se, rel=0.35)
    assert fit.se["share_1"] > 1.3 * np.sqrt(0.24 / 1000)


def test_a_given_q_is_unbiased_and_resists():
    x = np.r_[clusters(5, (3000, 2000, 1000)), G(6).normal(60, 30, (100, 3))]
    fit = sf.fit(x, sf.Mixture("multivariate_normal", 3), method=sf.MLq(0.7))
    assert [fit.params["share_1"], fit.params["sd_1[0]"]] == pytest.approx([0.5, 1], abs=0.04)


def test_tables_that_cannot_be_fitted_say_why():
    x = clusters()
    with pytest.raises(sf.DataError, match="Too few rows"):
        sf.fit(x[:12], sf.Mixture("multivariate_normal", 3))
    with pytest.raises(sf.DataError, match="Column 3 is constant"):
        sf.fit(np.c_[x, np.ones(600)], AUTO)
    with pytest.raises(sf.DataError, match="at most 60"):
        sf.fit(np.tile(x, 21), AUTO)


def test_the_report_lists_the_components():
    fit = sf.fit(np.r_[clusters(), [[0, 0, 999]]], AUTO)
    page = fit.report()
    assert all(f"{part.share:.1%}" in page for part in fit.components)
    assert "95% of a component" in page


@parametrize_with_checks([MLqGaussianMixture()])
def test_scikit_learn_accepts_the_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("width", [3, 12])
def test_overlapping_components_end_at_a_maximum_in_any_order(width):
    from sklearn.mixture import GaussianMixture

    x, asked = (
        np.random.default_rng(0).gamma(4, size=(4000, width)),
        sf.Mixture("multivariate_normal", 2),
    )
    fit = sf.fit(x, asked, method=sf.MLq(1))
    shares, means, covariances, _ = fit.dist.normals
    start = {"weights_init": shares, "means_init": means}
    peer = GaussianMixture(2, precisions_init=np.linalg.inv(covariances), tol=1e-9, **start)
    gain = peer.set_params(max_iter=2000).fit(x).score_samples(x).sum() - fit.dist.logpdf(x).sum()
    assert -1e-6 < gain < 0.1
    other = sf.fit(x[::-1], asked, method=sf.MLq(1))
    assert all(abs(other.params[k] - v) < 0.1 * fit.se[k] for k, v in fit.params.items())


@pytest.mark.parametrize("junk", [[[25, 0, -20]], [[-9, 12, 0], [30, 57, 0], [0, 3, -19]]])
def test_junk_too_rare_for_the_search_to_meet_is_set_aside(junk):
    x = clusters(1, (15_000, 10_000, 5_000))
    asked = sf.Mixture("multivariate_normal", 3)
    clean, dirty = sf.fit(x, asked), sf.fit(np.r_[junk, x], asked)
    assert not clean.outliers.any()
    assert np.flatnonzero(dirty.outliers).tolist() == list(range(len(junk)))
    assert dirty.params == pytest.approx(clean.params, abs=1e-4)
    assert dirty.n == len(x) + len(junk)


def test_the_long_tail_of_a_large_table_is_kept_but_not_a_row_far_past_it():
    x = G(2).normal(size=(30_000, 2)) * np.sqrt(12 / G(3).chisquare(12, (30_000, 1)))
    x[:12_000] += 12
    fit = sf.fit(np.r_[[[-18, 30]], x], sf.Mixture("multivariate_normal", 2))
    assert fit.outliers[0] and fit.n_outliers < 10
