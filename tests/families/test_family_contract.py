"""What every built-in family must do. A new one needs only an entry in ``oracles.FAMILIES``."""

import json
import pickle

import numpy as np
import oracles
import pytest
from pytest import approx

import steadyfit as sf
from steadyfit.families import FAMILIES

pytestmark = pytest.mark.parametrize("name", FAMILIES)


def fit(x, name, fixed=None, **options):
    return sf.fit(x, name, fixed=oracles.known(name) | (fixed or {}), **options)


def best_of(objective, name, x, held=None):
    """Return the parameters that maximise a function of SciPy's distribution."""
    held = oracles.known(name) | (held or {})
    if edge := FAMILIES[name].threshold_parameter:
        held.setdefault(edge, x.min())
    free = {key: value for key, value in oracles.truth(name).items() if key not in held}
    if not free:
        return held
    return held | oracles.maximise(lambda some: objective(oracles.frozen(name, some | held)), free)


def smooth_rows(name):
    """Return the rows of theta in which the log density has derivatives."""
    family = FAMILIES[name]
    rough = {
        family.threshold_parameter,
        *oracles.known(name),
        None if family.smooth else "location",
    }
    return [row for row, parameter in enumerate(family.parameters) if parameter not in rough]


def assert_same_fit(name, found, best, rel):
    # With kinks the maximum is flat between two values, or is one of several close by.
    assert found == approx(best, rel=rel if FAMILIES[name].smooth else 2e-3)


def theta_of(name):
    return FAMILIES[name].to_theta(np.array(list(oracles.truth(name).values()))[:, None])


def log_slope_of(name):
    """Return log dx/dy for the family's working scale y."""
    return oracles.LOG_SLOPES.get(name, np.zeros_like)


def test_density_and_tails_match_scipy(name):
    family, dist, theta = FAMILIES[name], oracles.frozen(name), theta_of(name)
    p = np.array([1e-6, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6])
    x = dist.ppf(p)
    y = family.support.to_working(x)
    expected = oracles.log_density(dist, x) + log_slope_of(name)(x)
    assert family.log_density(y, theta) == approx(expected, rel=1e-8, abs=1e-9)
    assert family.cdf(y, theta) == approx(dist.cdf(x), rel=1e-7)
    assert family.sf(y, theta) == approx(dist.sf(x), rel=1e-7)
    assert family.support.from_working(family.ppf(p, theta)) == approx(x, rel=1e-7)
    assert family.support.from_working(family.isf(p, theta)) == approx(dist.isf(p), rel=1e-7)


def test_derivatives_match_differences(name):
    family, theta = FAMILIES[name], theta_of(name)
    y = family.support.to_working(oracles.frozen(name).ppf([0.02, 0.4, 0.75, 0.99]))
    steps = 1e-4 * np.diag(family.units(theta)[:, 0])[:, :, None]

    def at(step):
        return family.log_density(y, theta + step)

    _, score, curvature = family.terms(y, family.constants(theta))
    rows = smooth_rows(name)
    for row in rows:
        assert score[row] == approx((at(steps[row]) - at(-steps[row])) / 2e-4, rel=1e-5, abs=1e-6)
    for found, i, j in zip(curvature, *np.triu_indices(len(theta)), strict=True):
        if i not in rows or j not in rows:
            continue
        a, b = steps[i], steps[j]
        expected = -(at(a + b) - at(a - b) - at(b - a) + at(-a - b)) / 4e-8
        assert found + 0 * y == approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("power", [0.0, 0.3, 1.5])
def test_the_escort_is_the_derivative_of_its_mass(name, power):
    family, theta, dist = FAMILIES[name], theta_of(name), oracles.frozen(name)
    with np.errstate(all="ignore"):

        def log_integral(step):
            moved = theta + step
            return (
                family.escort(moved, np.array([power])).log_mass + power * family.log_norm(moved)
            )[0]

        escort, steps = family.escort(theta, np.array([power])), np.diag(family.units(theta)[:, 0])
        for row in smooth_rows(name):
            low, middle, high = (log_integral(k * 1e-3 * steps[row, :, None]) for k in (-1, 0, 1))
            assert (1 + power) * escort.score[row, 0] == approx((high - low) / 2e-3, abs=1e-5)
            bend = (1 + power) * ((1 + power) * escort.score_cov - escort.negative_hessian)[
                row, row, 0
            ]
            assert bend == approx((high - 2 * middle + low) / 1e-6, abs=1e-3)
    assert middle == approx(oracles.log_mean_power(dist, power, log_slope_of(name)), abs=1e-7)


@pytest.mark.parametrize("q", [0.9, 1, 1.05])
def test_raw_fit_maximises_the_lq_likelihood(name, q):
    x = oracles.sample(name, 150, seed=1, junk=0.02 * (q < 1))
    best = best_of(lambda dist: oracles.lq_likelihood(dist, x, q), name, x)
    assert_same_fit(name, fit(x, name, method=sf.MLq(q, corrected=False)).params, best, 2e-5)


@pytest.mark.parametrize("transform", ["auto", None])
def test_corrected_fit_maximises_the_gamma_likelihood(name, transform):
    x = oracles.sample(name, 150, seed=2, junk=0.06)
    log_slope = log_slope_of(name) if transform else np.zeros_like
    best = best_of(lambda dist: oracles.gamma_likelihood(dist, x, 0.75, log_slope), name, x)
    result = fit(x, name, method=sf.MLq(0.75, transform=transform))
    assert result.params == approx(best, rel=5e-5)


def test_default_recovers_the_truth_and_flags_the_junk(name):
    result = fit(oracles.sample(name, 2000, seed=3, junk=0.1), name)
    for parameter, value in oracles.truth(name).items():
        assert result.params[parameter] == approx(value, abs=4 * result.se[parameter])
    assert result.outliers[:200].all()
    assert result.outliers[200:].sum() <= 12
    assert result.contamination == approx(0.1, abs=0.02)
    assert result.weights[:200].max() < 0.1 < np.median(result.weights)


def test_default_is_the_corrected_fit_at_its_q(name):
    x = oracles.sample(name, 120, seed=4, junk=0.1)
    result = fit(x, name)
    assert result.n_outliers >= 12
    again = fit(x[~result.outliers], name, method=sf.MLq(result.q))
    assert_same_fit(name, again.params, result.params, 1e-5)
    assert ((result.weights == 0) == result.outliers).all()


def test_row_order_does_not_matter(name):
    x = oracles.sample(name, 80, seed=5, junk=0.1)
    order = np.random.default_rng(0).permutation(80)
    result, shuffled = fit(x, name), fit(x[order], name)
    assert shuffled.params == result.params
    assert (shuffled.outliers == result.outliers[order]).all()
    assert (shuffled.weights == result.weights[order]).all()


def test_batch_equals_single(name):
    sizes = [60, 75, 61, 300, 5000]
    samples = [oracles.sample(name, n, seed=n, junk=0.08) for n in sizes]
    fits = sf.fit_many(samples, name, fixed=oracles.known(name))
    for place, x in enumerate(samples):
        single = fit(x, name)
        assert fits.q[place] == single.q
        for parameter in single.params:
            assert fits.params[parameter][place] == approx(single.params[parameter], rel=1e-7)
            assert fits.se[parameter][place] == approx(single.se[parameter], rel=1e-4)
        assert (fits.outliers[place] == single.outliers).all()
        assert fits.weights[place] == approx(single.weights, abs=1e-6)


def test_compiled_sums_equal_numpys(name):
    family, theta = FAMILIES[name], np.repeat(theta_of(name), 3, axis=1)
    x = np.r_[oracles.sample(name, 500, seed=6, junk=0.05), np.nan, np.inf, 1e300]
    values = family.support.to_working(x)[None]
    arguments = theta, np.array([0.01, 0.3, 1.2]), values, None, np.zeros(3, dtype=np.intp)
    with np.errstate(all="ignore"):
        plain, compiled = (family.sums(*arguments, flag) for flag in (False, True))
    assert compiled == approx(plain, rel=1e-9, abs=1e-9)


def test_a_large_sample_ends_at_the_exact_optimum(name):
    x = oracles.sample(name, 20_000, seed=7, junk=0.05)
    result = fit(x, name)

    def objective(params):
        dist = oracles.frozen(name, params)
        kept = x[~result.outliers]
        if result.q == 1:
            return (dist.logpmf if hasattr(dist, "pmf") else dist.logpdf)(kept).mean()
        return oracles.gamma_likelihood(dist, kept, result.q, log_slope_of(name))

    for parameter in oracles.unknown(name):
        value, step = result.params[parameter], 0.02 * result.se[parameter]
        for moved in (value - step, value + step):
            assert objective(result.params | {parameter: moved}) < objective(result.params)


@pytest.mark.filterwarnings("ignore:.* groups? had no fit or a doubtful one")
def test_intervals_cover(name):
    samples = oracles.sample(name, 600 * 100, seed=8, junk=0.1).reshape(100, 600).T
    fits = sf.fit_many(samples, name, fixed=oracles.known(name))
    # In 90 rows a tail parameter is poorly known, and now and then runs to its limit.
    found, has_tail = np.isfinite(fits.q), bool(FAMILIES[name].bounds)
    assert found.mean() >= (0.95 if has_tail else 1)
    limits = fits.conf_int()
    for parameter, value in oracles.unknown(name).items():
        low, high = limits[parameter]
        covered = ((low <= value) & (value <= high))[found].mean()
        assert (0.89 if has_tail else 0.9) <= covered <= 0.99


def test_a_fixed_parameter_is_held(name):
    truth = oracles.unknown(name)
    x = oracles.sample(name, 200, seed=9)
    for held, value in truth.items():
        if len(truth) == 1:
            with pytest.raises(ValueError, match="nothing is left to fit"):
                fit(x, name, fixed={held: value})
            continue
        best = best_of(lambda dist: oracles.lq_likelihood(dist, x, 1), name, x, {held: value})
        plain = fit(x, name, method=sf.MLq(1), fixed={held: value})
        assert_same_fit(name, plain.params, best, 1e-5)
        robust = fit(oracles.sample(name, 200, seed=9, junk=0.1), name, fixed={held: value})
        assert (robust.params[held], robust.se[held]) == (value, 0)
        for other in truth:
            assert robust.params[other] == approx(truth[other], abs=4 * robust.se[other])


def test_influence_is_the_effect_of_one_more_row(name):
    x, method = oracles.sample(name, 3000, seed=10, junk=0.03), sf.MLq(0.8)
    point = oracles.frozen(name).ppf(0.93)
    result, more = (fit(rows, name, method=method) for rows in (x, np.r_[x, point]))
    change = {key: 3001 * (more.params[key] - value) for key, value in result.params.items()}
    for row in smooth_rows(name):
        key = list(change)[row]
        assert result.influence(point)[key] == approx(change[key], rel=0.02, abs=0.01)


def test_result_survives_json_and_pickle_and_matches_scipy(name):
    result = fit(oracles.sample(name, 100, seed=11, junk=0.05), name)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["params"] == result.params
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    expected = oracles.frozen(name, result.params)
    assert result.dist.ppf([0.1, 0.9]) == approx(expected.ppf([0.1, 0.9]))
    assert result.quantile(0.99).value == approx(expected.ppf(0.99))
    assert result.tail(expected.median()).value == approx(expected.sf(expected.median()))


@pytest.mark.parametrize("method", [None, sf.Hellinger()])
def test_impossible_values_beside_junk_in_a_large_sample(name, method):
    x = np.r_[oracles.sample(name, 6000, seed=8, junk=0.01), -np.inf, np.inf]
    result = fit(x, name, method=method)
    assert result.outliers[-2:].all()
    for parameter, value in oracles.unknown(name).items():
        assert result.params[parameter] == approx(value, abs=4 * result.se[parameter])


def test_infinite_values_have_no_weight(name):
    family = FAMILIES[name]
    theta = family.to_theta(np.array([*oracles.truth(name).values()], dtype=float)[:, None])
    assert (family.log_kernel(np.array([-np.inf, np.inf]), theta) == -np.inf).all()
