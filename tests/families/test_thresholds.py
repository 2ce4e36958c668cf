"""Fits whose support has an end that moves, against searches that share no code with them."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import steadyfit as sf
from steadyfit.families import FAMILIES, FLEXIBLE

G = np.random.default_rng
pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
MLE = sf.MLq(1)
TRUTHS = {
    "weibull": stats.weibull_min(1.4, 50, 3),
    "gamma": stats.gamma(2.5, -4, 2),
    "lognormal": stats.lognorm(0.6, 10, 5),
    "loglogistic": stats.fisk(3, 1, 2),
    "inverse_gaussian": stats.invgauss(0.4, 3, 2),
}


def estimates(fit):
    return np.array(list(fit.params.values()))


def best_nearby(cost, start):
    options = {"xatol": 1e-9, "fatol": 1e-11, "maxfev": 3000}
    return optimize.minimize(cost, start, method="Nelder-Mead", options=options)


@pytest.mark.parametrize("n", [60, 6000])
@pytest.mark.parametrize("name", TRUTHS)
def test_the_likelihood_is_that_of_a_direct_search_from_the_truth(name, n):
    truth = TRUTHS[name]
    x = truth.rvs(n, random_state=1)
    best = best_nearby(lambda values: truth.dist.nnlf(values, x), truth.args)
    assert -sf.fit(x, name, shift=True, method=MLE).dist.logpdf(x).sum() == approx(
        best.fun, abs=1e-4
    )


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("name", TRUTHS)
def test_far_junk_leaves_the_fit_of_the_other_rows(name, side):
    x = TRUTHS[name].rvs(300, random_state=2)
    junk = np.median(x) + side * np.ptp(x) * G(3).uniform(30, 60, 30)
    dirty = sf.fit(np.r_[x, junk], name, shift=True)
    clean = sf.fit(x, name, shift=True, method=sf.MLq(dirty.q))
    assert dirty.outliers.tolist() == [False] * 300 + [True] * 30 and dirty.q > 0.9
    assert estimates(dirty) == approx(estimates(clean), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("shape", [0.6, 0.9])
def test_a_shape_below_one_is_found_beside_the_spike_and_named(shape):
    x = 20 + 3 * G(4).weibull(shape, 2000)
    fit = sf.fit(x, "weibull", shift=True)
    known = stats.weibull_min.fit(x, floc=20)
    assert 0 < x.min() - fit.params["threshold"] < np.partition(x, 1)[1] - x.min()
    assert (fit.params["shape"], fit.params["scale"]) == approx(known[::2], rel=0.02)
    assert "unbounded" in " ".join(fit.notes)


def test_a_shifted_exponential_begins_at_the_lowest_row():
    x = 7 + G(5).exponential(2, 150)
    fit = sf.fit(x, "exponential", shift=True)
    assert estimates(fit) == approx([1 / (x.mean() - x.min()), x.min()], rel=1e-5)
    assert not fit.notes


def test_ties_at_the_lowest_value_are_rounding_or_a_collapse():
    x = (5 + 3 * G(14).weibull(0.9, 1000)).round(1)
    assert sf.fit(x, "weibull", shift=True, method=MLE).params["shape"] == approx(0.9, abs=0.07)
    with pytest.raises(sf.DataError, match="collapses"):
        sf.fit(np.r_[x, [5.0] * 1400], "lognormal", shift=True)


def test_a_shifted_pareto_begins_at_the_lowest_row():
    x = stats.pareto(2, 3).rvs(400, random_state=1)
    fit = sf.fit(x, "pareto", shift=True, method=MLE)
    rest = stats.lomax(*stats.lomax.fit(x - x.min(), floc=0))
    assert fit.dist.cdf(x) == approx(rest.cdf(x - x.min()), abs=1e-3)


def test_a_fixed_q_maximises_its_objective():
    x, gamma = np.r_[5 + 3 * G(6).weibull(3, 200), 30, 40], 0.25

    def cost(values):
        law = stats.weibull_min(values[0], values[2], values[1])
        grid = np.linspace(values[2], values[2] + 4 * values[1], 4001)
        mass = np.trapezoid(law.pdf(grid) ** (1 + gamma), grid)
        return np.log(mass) / (1 + gamma) - np.log(np.mean(law.pdf(x) ** gamma)) / gamma

    found = estimates(sf.fit(x, "weibull", shift=True, method=sf.MLq(1 / (1 + gamma))))
    assert found == approx(best_nearby(cost, found).x, rel=1e-3)


@pytest.mark.parametrize("shape", [1.3, 3])
def test_rows_in_cells_have_the_likelihood_of_a_direct_search(shape):
    x = np.floor(10 + 6 * G(7).weibull(shape, 400))

    def cost(values):
        return -np.log(np.diff(stats.weibull_min.cdf([x, x + 1], *values), axis=0) + 1e-300).sum()

    fit = sf.fit(sf.Intervals(x, x + 1), "weibull", shift=True, method=MLE)
    assert cost(estimates(fit)[[0, 2, 1]]) < best_nearby(cost, [shape, 10, 6]).fun + 0.01


@pytest.mark.parametrize(("offset", "unit"), [(1e7, 1), (0, 1e9), (-3e-8, 1e-9)])
@pytest.mark.parametrize("shape", [0.8, 2.5])
def test_units_and_row_order_do_not_matter(shape, offset, unit):
    x = np.r_[G(8).weibull(shape, 120), 500, 600]
    plain = sf.fit(x, "weibull", shift=True)
    moved = sf.fit(offset + unit * x[::-1], "weibull", shift=True)
    back = (estimates(moved) - [0, 0, offset]) / [1, unit, unit]
    assert back == approx(estimates(plain), rel=2e-3, abs=2e-3)
    assert (moved.outliers[::-1] == plain.outliers).all()


@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_weibull_at_its_limit_is_returned_with_a_note(unit):
    x = -unit * stats.genextreme(-0.1).rvs(300, random_state=9)
    fit = sf.fit(x, "weibull", shift=True, method=MLE)
    assert fit.dist.cdf(x) == approx(stats.gumbel_l(*stats.gumbel_l.fit(x)).cdf(x), abs=5e-3)
    assert "do not determine" in " ".join(fit.notes)


def test_a_batch_gives_each_sample_its_own_fit():
    samples = 5 + G(10).weibull(np.array([[0.7], [1.3], [2], [4]]), (4, 80))
    samples[1, :6], samples[2, :4], samples[3, 60:] = -40, 90, np.nan
    many = sf.fit_many(samples, "weibull", shift=True)
    singles = np.array([estimates(sf.fit(x[~np.isnan(x)], "weibull", shift=True)) for x in samples])
    assert np.column_stack(list(many.params.values())) == approx(singles, rel=1e-3)


def test_both_ends_of_a_beta_are_fitted():
    truth = stats.beta(1.5, 1.8, 5, 4)
    x = truth.rvs(500, random_state=11)
    best = best_nearby(lambda values: stats.beta.nnlf(values, x), truth.args)
    assert estimates(sf.fit(x, stats.beta, shift=True)) == approx(best.x, rel=2e-3)


@pytest.mark.parametrize("n", [300, 20_000])
@pytest.mark.parametrize(
    "truth", [stats.uniform(2, 3), stats.loguniform(2, 50)], ids=["even", "log"]
)
def test_ends_with_a_jump_are_the_outermost_rows_that_are_not_junk(truth, n):
    x = truth.rvs(n, random_state=13)
    fit = sf.fit(np.r_[x, [1e5] * 9], truth.dist)
    assert fit.dist.support() == approx((x.min(), x.max()), rel=1e-6) and fit.n_outliers == 9


def test_a_truncated_scipy_family_has_the_likelihood_of_a_direct_search():
    x = stats.skewnorm(3).rvs(500, random_state=12)
    x = x[(x > -0.2) & (x < 2)]

    def cost(values):
        mass = np.diff(stats.skewnorm.cdf([-0.2, 2], *values))[0]
        return stats.skewnorm.nnlf(values, x) + len(x) * np.log(mass)

    found = estimates(sf.fit(x, stats.skewnorm, truncated=(-0.2, 2), method=MLE))
    assert cost(found) < best_nearby(cost, found).fun + 1e-3


@pytest.mark.parametrize(
    "family",
    [family for family in (FAMILIES | FLEXIBLE).values() if any(family.ridge or ())],
    ids=lambda family: family.name,
)
def test_a_ridge_moves_the_bulk_out_and_keeps_its_spread(family):
    theta = np.array(family.ridge)[:, None] * np.array([5.0, 6.0])
    low, middle, high = np.exp(family.ppf(np.array([[0.25], [0.5], [0.75]]), theta))
    assert middle[1] / middle[0] == approx(np.e, rel=0.01)
    assert (high - low)[1] == approx((high - low)[0], rel=0.01)


@pytest.mark.parametrize(("name", "shape"), [("weibull", 1.0), ("gamma", 1.1), ("gamma", 0.8)])
def test_the_error_of_a_steep_threshold_is_that_of_repeated_samples(name, shape):
    samples = 5 + getattr(G(0), name)(shape, size=(40, 1000))
    fits = sf.fit_many(samples, name, shift=True)
    seen = np.sqrt(np.mean((fits.params["threshold"] - 5) ** 2))
    assert 0.6 < np.median(fits.se["threshold"]) / seen < 1.6


@pytest.mark.parametrize("name", ["gamma", "weibull", "lognormal"])
@pytest.mark.parametrize("zeros", [110, 200, 300])
def test_a_threshold_that_lands_on_most_of_the_rows_is_a_collapse(name, zeros):
    x = np.r_[np.zeros(zeros), G(0).gamma(2, 3, 100)]
    with pytest.raises(sf.DataError, match="collapses onto a single value"):
        sf.fit(x, name, shift=True)


@pytest.mark.parametrize("name", ["gamma", "lognormal", "inverse_gaussian"])
def test_rows_with_no_skew_to_the_right_get_the_normal_at_the_limit(name):
    x = 20 - G(0).gamma(60, size=400)
    fit = sf.fit(x, name, shift=True)
    assert fit.status == "at a limit"
    assert fit.dist.cdf(x) == approx(stats.norm.cdf(x, x.mean(), x.std()), abs=5e-3)
    assert "tends to a normal" in " ".join(repr(fit).split())


def test_a_limit_on_the_rows_does_not_send_a_truncated_threshold_down_its_ridge():
    truth = stats.weibull_min(1.5, 5, 4)
    x = 5 + 4 * G(0).weibull(1.5, 30_000)
    x = x[x > 5.5]
    rows = sf.Intervals(np.minimum(x, 10), np.where(x > 10, np.inf, x))
    fitted = sf.fit(rows, "weibull", shift=True, truncated=(5.5, None)).dist

    def likelihood(law):
        return np.where(x > 10, law.logsf(10), law.logpdf(x)).sum() - len(x) * law.logsf(5.5)

    assert likelihood(fitted) >= likelihood(truth)
