import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, stats

import steadyfit as sf

G = np.random.default_rng


def fit(x, method=None, **options):
    return sf.fit(x, "multivariate_normal", method=method, **options)


def sample(seed, n=200, d=3, share=0.1, spread=1.0, distance=15.0):
    """Return correlated rows, of which the first form a distant cluster, and the true cov."""
    rng = G(seed)
    z, direction, junk = rng.normal(size=(n, d)), rng.normal(size=d), round(share * n)
    z[:junk] = spread * z[:junk] + distance * direction / np.linalg.norm(direction)
    mixing = rng.normal(size=(d, d))
    return z @ mixing.T, mixing @ mixing.T


def assert_same(first, second, tolerance=1e-8):
    assert first.q == second.q
    for name in ("mean", "cov"):
        assert first.params[name] == pytest.approx(second.params[name], abs=tolerance)
        assert first.se[name] == pytest.approx(second.se[name], abs=tolerance)


def unpack(theta):
    root = np.array([[np.exp(theta[2]), 0], [theta[3], np.exp(theta[4])]])
    return theta[:2], root @ root.T


def test_q_of_1_is_maximum_likelihood():
    x = sample(0)[0]
    result = fit(x, sf.MLq(1))
    for params in (result.params, fit(x).mle):
        assert params["mean"] == pytest.approx(x.mean(axis=0), rel=1e-10)
        assert params["cov"] == pytest.approx(np.cov(x.T, ddof=0), rel=1e-10)
    assert result.se["mean"] == pytest.approx(stats.sem(x), rel=1e-9)
    assert result.correlation == pytest.approx(np.corrcoef(x.T))


@pytest.mark.parametrize("q", [0.6, 0.9, 1.2, 2.5])
def test_raw_fit_maximises_the_lq_likelihood_and_the_corrected_one_rescales_it(q):
    x = np.r_[G(1).normal(size=(150, 2)) @ [[1, 0.5], [0, 1]], [[5, -4], [6, 6]]]

    def loss(theta):
        powers = stats.multivariate_normal(*unpack(theta)).pdf(x) ** (1 - q)
        return -np.log(powers.mean()) / (1 - q)

    mean, cov = unpack(optimize.minimize(loss, [0, 0, 0.5, 0, 0.5], tol=1e-9).x)
    raw, corrected = fit(x, sf.MLq(q, corrected=False)), fit(x, sf.MLq(q))
    assert raw.params["mean"] == pytest.approx(mean, abs=1e-4)
    assert raw.params["cov"] == pytest.approx(cov, abs=1e-4)
    assert corrected.params["cov"] == pytest.approx(cov / q, abs=1e-4)
    assert raw.dist.cov == pytest.approx(cov, abs=1e-4)


def test_one_column_agrees_with_the_normal_family():
    x = np.r_[G(2).normal(5, 2, 100), 40, 50]
    joint, single = fit(x[:, None], sf.MLq(0.8)), sf.fit(x, "normal", method=sf.MLq(0.8))
    assert joint.params["mean"][0] == pytest.approx(single.params["mean"])
    assert joint.params["cov"][0, 0] == pytest.approx(single.params["sd"] ** 2)


def test_the_scale_is_consistent():
    x = G(25).normal(size=(10_000, 2))
    for method in (None, sf.MLq(0.6), sf.Hellinger()):
        assert fit(x, method).params["cov"] == pytest.approx(np.eye(2), abs=0.05)


def test_hbk_gives_the_published_outliers(shared_data):
    table = shared_data("hbk")[["X1", "X2", "X3"]]
    for method in (None, sf.Hellinger()):
        assert np.flatnonzero(fit(table, method).outliers).tolist() == list(range(14))


@pytest.mark.parametrize("spread", [1.0, 0.1, 0.0])
@pytest.mark.parametrize(("d", "share"), [(2, 0.2), (5, 0.4), (20, 0.2)])
@pytest.mark.filterwarnings("ignore:.*may be a second population")
def test_a_cluster_is_set_aside(d, share, spread):
    for seed in range(3):
        x, junk = sample(seed, 30 * d, d, share, spread)[0], round(share * 30 * d)
        result = fit(x)
        assert result.outliers[:junk].all()
        assert result.outliers[junk:].mean() < 0.07
        assert result.contamination == pytest.approx(share, abs=0.06)
        ratios = np.linalg.eigvals(np.linalg.solve(np.cov(x[junk:].T), result.params["cov"]))
        assert np.abs(np.log(ratios.real)).max() < 0.5


def test_the_start_at_the_mle_falls_to_a_cluster():
    x = sample(3, share=0.3)[0]
    assert fit(x, sf.MLq(0.9)).outliers[:60].all()
    assert not fit(x, sf.MLq(0.9, start="mle")).outliers[:60].any()


def test_one_wild_row_among_many_is_ignored():
    x = np.r_[G(4).normal(size=(30_000, 2)), [[1e4, 0]]]
    assert fit(x).params["cov"] == pytest.approx(np.eye(2), abs=0.04)
    assert fit(x, sf.MLq(1.1)).params["cov"][0, 0] > x[:, 0].var()


@pytest.mark.parametrize("n", [200, 7000])
def test_row_order_and_units_play_no_part(n):
    x, order = sample(5, n, distance=6)[0], G(0).permutation(n)
    result, shuffled = fit(x), fit(x[order])
    assert_same(result, shuffled)
    assert (shuffled.outliers == result.outliers[order]).all()
    scale, shift = np.array([1e100, -1e-100, 0.01]), np.array([0, 0, 1e7])
    moved = fit(x * scale + shift)
    assert moved.q == result.q
    assert moved.params["cov"] / np.outer(scale, scale) == pytest.approx(result.params["cov"], 1e-5)
    assert moved.distances == pytest.approx(result.distances, 1e-4)
    assert np.isfinite(moved.dist.logpdf(moved.params["mean"]))


def test_counts_equal_repeated_rows():
    x, counts = sample(6)[0], G(0).integers(0, 4, 200)
    counted, repeated = fit(x, counts=counts), fit(np.repeat(x, counts, axis=0))
    assert_same(counted, repeated)
    assert (counted.n, counted.cutoff) == (repeated.n, pytest.approx(repeated.cutoff))


def test_threads_do_not_change_the_result():
    x = sample(7, 220_000, 10)[0]
    assert_same(fit(x, n_jobs=1), fit(x, n_jobs=2), 0.0)


@pytest.mark.filterwarnings("ignore:.*look like a real tail")
def test_standard_errors_match_the_scatter_of_fits_to_heavy_tails():
    law = stats.multivariate_t(shape=[[1, 0.6], [0.6, 2]], df=6, seed=9)
    fits = [fit(law.rvs(400), sf.MLq(0.8)) for _ in range(200)]
    for name in ("mean", "cov"):
        scatter = np.std([each.params[name] for each in fits], axis=0)
        assert np.mean([each.se[name] for each in fits], axis=0) == pytest.approx(scatter, rel=0.15)


@pytest.mark.filterwarnings("ignore:.*may be a second population")
def test_intervals_cover():
    hits = []
    for seed in range(100):
        x, cov = sample(seed, 150, 5, 0.2)
        limits = fit(x).conf_int()
        truths = zip((0, cov), limits.values(), strict=True)
        hits.append([np.mean((low < true) & (true < high)) for true, (low, high) in truths])
    assert np.mean(hits, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


@pytest.mark.parametrize(("n", "d"), [(20, 4), (60, 12)])
def test_small_clean_tables_seldom_have_flags(n, d):
    assert sum(fit(G(seed).normal(size=(n, d))).outliers.any() for seed in range(100)) <= 6


def test_bootstrap_agrees_with_the_sandwich():
    result = fit(sample(10, 400, 2)[0])
    resampled = result.bootstrap(200)
    assert resampled.se["mean[x1]"] == pytest.approx(result.se["mean"][0], rel=0.25)
    assert resampled.se["cov[x1, x2]"] == pytest.approx(result.se["cov"][0, 1], rel=0.25)
    low, high = resampled.conf_int()["correlation[x1, x2]"]
    assert low < result.correlation[0, 1] < high


@pytest.mark.parametrize("smooth", [True, False])
def test_hellinger_maximises_the_affinity_of_a_direct_kernel_sum(smooth):
    x = np.r_[G(11).normal(size=(80, 2)) @ [[1, 0.5], [0, 1]], [[9, -9]]]
    kernel = 0.6**2 * fit(x).params["cov"]
    grid = np.mgrid[-8:8:0.2, -8:8:0.2].reshape(2, -1).T
    root = np.sqrt(np.mean([stats.multivariate_normal(row, kernel).pdf(grid) for row in x], axis=0))

    def loss(theta):
        mean, cov = unpack(theta)
        model = stats.multivariate_normal(mean, cov + smooth * kernel)
        return -0.04 * root @ np.sqrt(model.pdf(grid))

    best = optimize.minimize(loss, np.zeros(5))
    result, (mean, cov) = fit(x, sf.Hellinger(bandwidth=0.6, smooth_model=smooth)), unpack(best.x)
    assert result.params["mean"] == pytest.approx(mean, abs=2e-3)
    assert result.params["cov"] == pytest.approx(cov, abs=5e-3)
    assert result.tuning["affinity"] == pytest.approx(-best.fun, abs=1e-3)
    assert result.weights[-1] < 1e-3 < 0.8 < np.median(result.weights)


def test_missing_rows_are_counted_and_wild_ones_flagged():
    x = G(12).normal(size=(100, 2))
    result = fit(np.r_[[[np.nan, 1], [np.inf, 0], [1e300, -1e300], [0, -9999]], x])
    assert (result.n, result.n_missing) == (103, 1)
    assert np.flatnonzero(result.outliers).tolist() == [1, 2, 3]
    assert np.isnan(result.distances[0])
    assert not result.weights[:4].any()
    assert result.params["cov"] == pytest.approx(np.cov(x.T), abs=0.05)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["mle"]["mean"] == [None] * 2


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_names_are_kept_and_match_new_rows(frame):
    x = sample(13, d=2)[0]
    result = fit(frame({"<a>": x[:, 0], "b": x[:, 1]}))
    assert result.columns == ("<a>", "b")
    assert "20 outliers" in repr(result)
    assert "&lt;a&gt;" in result._repr_html_()
    gaps = x - result.params["mean"]
    expected = np.sqrt(np.sum(gaps @ np.linalg.inv(result.params["cov"]) * gaps, axis=1))
    assert result.mahalanobis(frame({"b": x[:, 1], "<a>": x[:, 0]})) == pytest.approx(expected)
    assert result.mahalanobis(x[0]) == pytest.approx(expected[:1])
    with pytest.raises(sf.DataError, match="lack column 'b'"):
        result.mahalanobis(frame({"<a>": x[:, 0]}))


def test_the_result_is_independent_of_the_input():
    x = np.asfortranarray(sample(14)[0])
    original = x.copy()
    result = fit(x)
    assert (x == original).all()
    x[:] = 0
    assert (pickle.loads(pickle.dumps(result)).distances == fit(original).distances).all()


CLEAN = G(23).normal(size=(100, 2))
SUMS = CLEAN.sum(axis=1)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.c_[CLEAN, np.full(100, 5.0)], r"column 3 is constant \(at 5\)"),
        (np.c_[CLEAN, SUMS + 7], "column 3 is a linear combination of column 1, column 2"),
        (np.c_[CLEAN, np.r_[SUMS[:65], G(0).normal(size=35)]], "65 of 100 rows lie on one hyper"),
        (np.c_[CLEAN, np.arange(100) < 30], "70 of 100 rows .* column 3 is constant"),
        (G(27).normal(size=(6, 9)), "6 usable rows for 9 columns"),
        (np.zeros((0, 2)), "0 usable rows"),
        (np.zeros((300, 201)), "from 1 to 200"),
        (CLEAN[:, 0], "needs a table"),
        (CLEAN * [1, 1e200], "column 2 .* Change its units"),
        (pd.DataFrame({"a": SUMS, "city": "Oslo"}), "column 'city'.*text"),
    ],
)
def test_bad_tables_are_named(x, message):
    with pytest.raises(sf.DataError, match=message):
        fit(x)


def test_coarse_rounding_is_no_hyperplane():
    x = np.round(G(15).normal(0, 0.65, (300, 3)))
    result = fit(np.r_[x, [[30, 0, 0]] * 5])
    assert result.params["cov"] == pytest.approx(np.cov(x.T), abs=0.05)
    assert result.outliers.sum() == 5


def test_copies_of_a_central_row_do_not_shrink_the_fit_onto_them():
    x = np.r_[np.zeros((60, 3)), G(16).normal(size=(140, 3))]
    with pytest.warns(sf.FitWarning, match=r"copies of \(0, 0, 0\)"):
        result = fit(np.r_[x, [[30, 0, 0]] * 5])
    assert result.params["cov"] == pytest.approx(np.cov(x.T), abs=0.06)
    assert repr(result).startswith("SPIKE")


def test_collapse_is_an_error():
    with pytest.raises(sf.FitError, match="collapses"):
        fit(G(17).normal(size=(100, 10)), sf.MLq(0.5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"mean": 0}}, "fixed does not apply"),
        ({"shift": True}, "shift does not apply"),
        ({"resolution": 0.1}, "resolution does not apply"),
        ({"method": sf.MLq("windham")}, "is for one column"),
        ({"method": sf.Hellinger(density="histogram")}, "density='histogram' does not apply"),
    ],
)
def test_options_for_one_column_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit(CLEAN, **options)


def test_other_calls_point_the_way():
    with pytest.raises(ValueError, match="up to 3 columns, not 4"):
        fit(G(0).normal(size=(50, 4)), sf.Hellinger())
    with pytest.raises(sf.DataError, match="multivariate_normal"):
        sf.fit(CLEAN)
    with pytest.raises(ValueError, match="each group's table"):
        sf.fit_many(CLEAN, "multivariate_normal")
    assert_same(sf.fit(CLEAN, stats.multivariate_normal), fit(CLEAN))


def test_a_skewed_table_is_not_silently_trimmed():
    logs = G(0).normal(size=(2000, 5))
    with pytest.warns(sf.FitWarning, match="skew or a heavy tail"):
        fit(np.exp(logs))
    assert fit(logs).notes == ()


@pytest.mark.parametrize(("n", "d", "junk"), [(20_000, 3, 0), (2000, 3, 0), (20_000, 6, 2000)])
def test_firm_weights_do_not_chase_rounded_columns(n, d, junk):
    x = np.round(0.6 * G(0).normal(size=(n, d)))
    x[:junk] += 5
    assert fit(x).params["cov"] == pytest.approx(np.cov(x[junk:].T), abs=0.01)


def test_skewed_measurements_keep_their_rows():
    from sklearn.datasets import load_breast_cancer

    with pytest.warns(sf.FitWarning, match="longer tail"):
        result = sf.fit(load_breast_cancer().data[:, :10], "multivariate_normal")
    assert result.outliers.mean() < 0.02
