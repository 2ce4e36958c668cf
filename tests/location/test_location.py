"""The test of location, against SciPy's t tests, a brute-force ratio and simulation."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, special, stats

import steadyfit as sf
from steadyfit import location_test

ALTERNATIVES = ("two-sided", "less", "greater")


def dirty(seed, n, mean=0.0, sd=1.0):
    x = np.random.default_rng(seed).normal(mean, sd, n)
    x[: n // 10] += 12 * sd
    return x


@pytest.mark.parametrize("alternative", ALTERNATIVES)
@pytest.mark.parametrize(
    ("options", "peer"),
    [
        ({"y": None}, lambda x, y, **k: stats.ttest_1samp(x, 0, **k)),
        ({"paired": True}, stats.ttest_rel),
        ({"equal_var": True}, stats.ttest_ind),
        ({}, lambda x, y, **k: stats.ttest_ind(x, y, equal_var=False, **k)),
    ],
)
def test_q_of_one_gives_the_t_tests(options, peer, alternative):
    x, y = dirty(0, 23, 0.5), dirty(1, 23 if "paired" in options else 11, sd=3)
    ours = location_test(x, **{"y": y, **options}, alternative=alternative, method=sf.MLq(1))
    theirs = peer(x, y, alternative=alternative)
    assert (ours.statistic, ours.pvalue, ours.df) == approx((*theirs, theirs.df), rel=1e-6)
    assert ours.conf_int(0.9) == approx(tuple(theirs.confidence_interval(0.9)), rel=1e-6)


def scaled_ratio(values, fit, se, q):
    """Return the fall of the Lq-likelihood from its maximum, scaled to have curvature 2/se²."""

    def height(mean):
        return special.logsumexp((1 / q - 1) * stats.norm.logpdf(values, mean, fit.params["sd"]))

    top, h = fit.params["mean"], 1e-3
    bend = (2 * height(top) - height(top + h) - height(top - h)) / h**2
    return lambda mean: 2 * (height(top) - height(mean)) / (bend * se**2)


def test_the_statistic_is_the_root_of_the_least_ratio():
    x, y, method = dirty(2, 30, 1.5), dirty(3, 40, sd=2), sf.MLq(0.7)
    alone = [location_test(values, method=method) for values in (x, y)]
    one = scaled_ratio(x, alone[0].fits["x"], alone[0].se, 0.7)
    assert alone[0].statistic == approx(np.sqrt(one(0)), rel=1e-3)
    # Against a copy of itself, each sample has half of the variance.
    first, second = (
        scaled_ratio(v, test.fits["x"], location_test(v, v, method=method).se / np.sqrt(2), 0.7)
        for v, test in zip((x, y), alone, strict=True)
    )
    best = optimize.minimize_scalar(lambda m: first(m + 0.2) + second(m), bounds=(-2, 3))
    assert location_test(x, y, mu=0.2, method=method).statistic == approx(best.fun**0.5, rel=1e-3)


@pytest.mark.parametrize("alternative", ALTERNATIVES)
@pytest.mark.parametrize("y", [None, dirty(5, 14, sd=2)])
@pytest.mark.parametrize("level", [0.3, 0.95])
def test_the_interval_ends_where_the_test_starts_to_reject(y, alternative, level):
    x = dirty(4, 25)
    limits = np.array(location_test(x, y, alternative=alternative).conf_int(level))
    assert np.isfinite(limits).sum() == (2 if alternative == "two-sided" else 1)
    for mu in limits[np.isfinite(limits)]:
        assert location_test(x, y, mu=mu, alternative=alternative).pvalue == approx(1 - level)


def test_junk_at_the_hypothesis_does_not_support_it():
    x = np.r_[np.random.default_rng(0).normal(20, 1, 14), np.zeros(6)]
    p_values = [location_test(x, mu=mu).pvalue for mu in np.linspace(19, -30, 50)]
    assert np.all(np.diff(p_values) <= 0) and location_test(x).pvalue < 1e-8


@pytest.mark.parametrize(("n", "share", "centre"), [(10, 0, 0), (20, 0.1, 4), (40, 0.2, 10)])
@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
def test_size(groups, n, share, centre):
    rng = np.random.default_rng(n)
    cases = rng.normal(size=(400, groups, n))
    cases[:, 0] += centre * (rng.random((400, n)) < share)
    assert 0.02 < np.mean([location_test(*case).pvalue < 0.05 for case in cases]) < 0.085


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
def test_size_for_two_samples_of_one_skewed_distribution():
    cases = np.random.default_rng(0).exponential(size=(500, 2, 30))
    assert 0.02 < np.mean([location_test(*case).pvalue < 0.05 for case in cases]) < 0.08


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
def test_ties_do_not_stop_a_sample_that_can_be_fitted():
    x = [0, 0, 0, 0, 0, 0, 1, 1, -1, 2]
    assert location_test(x).pvalue == approx(stats.ttest_1samp(x, 0).pvalue, abs=0.3)


def test_junk_hides_a_shift_only_from_the_t_test():
    x, y = dirty(6, 40, 1), np.append(dirty(7, 40), [500, np.inf, np.nan])
    test = location_test(x, y)
    assert test.pvalue < 1e-3 and stats.ttest_ind(x, y[:-2], equal_var=False).pvalue > 0.2
    assert test.estimate == approx(x[4:].mean() - y[4:40].mean(), abs=0.2)
    assert test.outliers[1].nonzero()[0].tolist() == [0, 1, 2, 3, 40, 41]
    assert json.loads(json.dumps(test.to_dict(), allow_nan=False))["samples"]["y"]["n_missing"] == 1
    assert "1 missing skipped" in repr(test) and "6 outliers" in test._repr_html_()


@pytest.mark.parametrize("scale", [1e-200, -3.0, 1e200])
def test_units_order_and_roles_do_not_matter(scale):
    x, y = dirty(8, 30, 1), dirty(9, 50)
    test, moved = location_test(x, y), location_test((y + 7) * scale, (x[::-1] + 7) * scale)
    assert moved.statistic == approx(-np.sign(scale) * test.statistic, rel=1e-5)
    assert sorted(np.array(moved.conf_int()) / -scale) == approx(test.conf_int(), rel=1e-5)


def test_pairs_keep_their_rows():
    x, y = dirty(10, 30), np.random.default_rng(0).normal(size=30)
    x[5], y[6], x[7], y[7] = np.nan, np.nan, np.inf, np.inf
    test = location_test(pd.Series(x), list(y), paired=True)
    assert test.outliers.nonzero()[0].tolist() == [0, 1, 2, 7]
    assert test.fits["x - y"].n_missing == 2
    unsigned = np.array([[3, 5, 2, 7, 4, 1], [5, 6, 6, 7, 7, 6]], dtype=np.uint8)
    assert location_test(*unsigned, paired=True, method=sf.MLq(1)).estimate == approx(-2.5)


@pytest.mark.parametrize("n", [40, 20_000])
@pytest.mark.parametrize("rounded", [False, True])
def test_large_and_rounded_samples_agree_with_the_t_test_on_the_clean_rows(n, rounded):
    x, y = dirty(11, n, 3 + 4 / n**0.5), dirty(12, n, 3)
    x, y = (x.round(), y.round()) if rounded else (x, y)
    clean = stats.ttest_ind(x[n // 10 :], y[n // 10 :], equal_var=False)
    assert location_test(x, y).statistic == approx(clean.statistic, abs=0.7)


def test_resampling_repeats_and_never_gives_zero():
    x, y = dirty(13, 80, 0.2), dirty(14, 60)
    first, again, other = (location_test(x, y, replicates=999, rng=seed) for seed in (0, 0, 1))
    assert first.conf_int() == again.conf_int() != other.conf_int()
    assert first.conf_int() == approx(location_test(x, y).conf_int(), abs=0.06)
    assert location_test(x, y, mu=50, replicates=999).pvalue == approx(0.001)
    high = first.conf_int()[1]
    inside, outside = (location_test(x, y, mu=high + d, replicates=999) for d in (-1e-7, 1e-7))
    assert outside.pvalue <= 0.05 < inside.pvalue


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"y": [1, 2]}, sf.DataError, "In y: Too few"),
        ({"y": [2] * 9}, sf.DataError, "In y: All values are equal"),
        ({"y": [1, 2, 3], "paired": True}, sf.DataError, "equally long"),
        ({"y": 3}, TypeError, "mu=3"),
        ({"paired": True}, ValueError, "second sample"),
        ({"equal_var": True}, ValueError, "two independent"),
        ({"mu": np.nan}, ValueError, "finite"),
        ({"alternative": "two.sided"}, ValueError, "two-sided"),
        ({"method": sf.Hellinger()}, TypeError, "MLq"),
        ({"method": sf.MLq(1.2)}, ValueError, "at most 1"),
        ({"replicates": 5}, ValueError, "from 19"),
    ],
)
def test_bad_input_is_named(options, error, message):
    with pytest.raises(error, match=message):
        location_test(dirty(0, 20), **options)


@pytest.mark.parametrize("method", [None, sf.MLq(1), sf.MLq(0.7)])
@pytest.mark.parametrize("n", [20, 200, 6000])
def test_a_large_offset_changes_nothing(n, method):
    x, y = 1.7e12 + dirty(15, n, 0.3, 2), 1.7e12 + dirty(16, n, 0, 2)
    for far, near in (
        (location_test(x, mu=1.7e12, method=method), location_test(x - 1.7e12, method=method)),
        (location_test(x, y, method=method), location_test(x - 1.7e12, y - 1.7e12, method=method)),
    ):
        assert far.se == approx(near.se, rel=1e-3)
        # A mean near 1.7e12 is held to 2.4e-4.
        assert far.statistic == approx(near.statistic, rel=1e-3, abs=5e-4 / near.se)


@pytest.mark.parametrize("method", [None, sf.MLq(1)])
def test_counts_equal_repeated_rows(method):
    x, y, counts = dirty(17, 60, 0.4), dirty(18, 40), np.random.default_rng(0).integers(0, 3, 60)
    table = location_test(x, y, counts=(counts, None), method=method)
    rows = location_test(np.repeat(x, counts), y, method=method)
    assert (table.statistic, table.df) == approx((rows.statistic, rows.df), rel=1e-4)


@pytest.mark.parametrize("replicates", [None, 199])
def test_the_scale_of_weights_changes_nothing(replicates):
    x, weights = dirty(19, 80, 0.2), np.random.default_rng(0).uniform(0.1, 3, 80)
    small, large = (location_test(x, weights=s * weights, replicates=replicates) for s in (1, 1e9))
    assert small.conf_int() == approx(large.conf_int(), rel=1e-6)
    plain = location_test(x, weights=weights, method=sf.MLq(1))
    assert plain.estimate == approx(np.average(x, weights=weights))
    with pytest.raises(ValueError, match="is a pair"):
        location_test(x, x, weights=weights)


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
def test_size_with_unequal_weights():
    rng = np.random.default_rng(0)
    cases = zip(rng.normal(size=(500, 60)), rng.exponential(size=(500, 60)), strict=True)
    assert 0.02 < np.mean([location_test(x, weights=w).pvalue < 0.05 for x, w in cases]) < 0.085


def test_a_real_tail_is_kept_and_named():
    x, y = np.random.default_rng(0).lognormal(size=2000), dirty(20, 50)
    with pytest.warns(sf.FitWarning, match="In x: .*tests the mean"):
        test = location_test(x, y)
    assert (test.status, test.diagnostics[0].code) == ("long tail", "in sample")
    assert test.outliers[0].mean() < 0.01 and repr(test).startswith("LONG TAIL")


def test_weights_and_the_bootstrap_are_those_of_the_rows_that_are_kept():
    test = location_test(dirty(21, 200), dirty(22, 200, sd=2))
    assert [(w == 0).tolist() for w in test.weights] == [o.tolist() for o in test.outliers]
    draws = test.bootstrap()
    assert draws.se["estimate"] == approx(test.se, rel=0.2)
    assert draws.conf_int()["estimate"] == approx(test.conf_int(), abs=0.5 * test.se)


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
def test_a_tail_that_one_sample_shows_to_be_real_is_kept_in_the_other():
    rng = np.random.default_rng(0)
    large, smalls = rng.exponential(size=1000), rng.exponential(size=(40, 20))
    alone, beside = (
        sum(location_test(x, y).fits["x"].n_outliers for x in smalls) for y in (None, large)
    )
    assert beside < alone / 2
