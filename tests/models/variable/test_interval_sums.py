import numpy as np
import pytest
from scipy import stats

import steadyfit as sf
from steadyfit.data.censoring import CensoringIntervals
from steadyfit.families import FAMILIES
from steadyfit.models.variable import mlq
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.quadrature import integrate_between
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.summing import IntervalSamples

LAWS = [
    ("normal", (3, 2), stats.norm(3, 2)),
    ("weibull", (0.7, 2), stats.weibull_min(0.7, scale=2)),
    ("exponential", (0.5,), stats.expon(scale=2)),
    ("gamma", (0.3, 2), stats.gamma(0.3, scale=2)),
    ("student_t", (1, 2, 1), stats.cauchy(1, 2)),
    ("inverse_gaussian", (2, 0.5), stats.invgauss(4, scale=0.5)),
]
SHARES = {
    "narrow": np.linspace(0.05, 0.95, 8),
    "wide": np.array([1e-4, 0.6, 0.9999]),
    "open": np.array([0, 0.2, 0.999, 1]),
    "many": np.linspace(0, 1, 60),
}


def cells(name, params, law, shares):
    family = FAMILIES[name]
    ends = family.support.to_working(law.ppf(shares))
    ends[shares == 0] = -np.inf
    return (
        family,
        family.to_theta(np.array(params, float)[:, None]),
        ends[None, :-1],
        ends[None, 1:],
    )


@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize("kind", SHARES)
@pytest.mark.parametrize(("name", "params", "law"), LAWS)
@np.errstate(all="ignore")
def test_each_interval_gets_its_probability(name, params, law, kind, rough):
    family, theta, low, high = cells(name, params, law, SHARES[kind])

    def density(y, entries=None):
        return np.exp(family.log_density(y, theta[:, :, None]))[None]

    found = integrate_between(family, theta, low, high, density, rough=rough)[0, 0]
    close = {"abs": 1e-2} if rough else {"rel": 1e-5}
    assert found == pytest.approx(np.diff(SHARES[kind]), **close)


@pytest.mark.parametrize(("name", "params", "law"), LAWS[:3])
@np.errstate(all="ignore")
def test_the_formula_and_the_quadrature_agree(name, params, law):
    family, theta, low, high = cells(name, params, law, SHARES["open"])
    rows, one = CensoringIntervals(low, high, np.array([[3.0, 5.0, 2.0]])), np.zeros(1, dtype=int)
    formula, quadrature = (
        LqObjective(
            Spec(family, {}), IntervalSamples(family, rows, plain=plain), 0.0 * one, one
        ).evaluate(theta, one)
        for plain in (True, False)
    )
    for first, second in zip(formula, quadrature, strict=True):
        assert first == pytest.approx(second, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("family", ["exponential", "genpareto"])
def test_an_interval_from_zero_is_censored_on_the_left(family):
    rng = np.random.default_rng(0)
    t, seen = rng.exponential(50, 300), rng.uniform(0, 150, 300)
    high = np.where(t > seen, np.inf, seen)
    fit, left = (
        sf.fit(sf.Intervals(np.where(t > seen, seen, low), high), family) for low in (0, -np.inf)
    )
    assert fit.n_outliers == 0 and fit.params == pytest.approx(left.params)
    assert fit.quantile(0.5).value == pytest.approx(50 * np.log(2), rel=0.25)


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
@pytest.mark.parametrize("family", ["normal", "weibull", "gamma"])
def test_rounded_groups_are_fitted_as_each_is_alone(family):
    x = np.random.default_rng(1).gamma(5, 0.5, (25, 80)).round()
    x[::3, :3] = [7, 8, 9]
    fits = sf.fit_many(x, family)
    assert (fits.q == 1).any() and (fits.q < 1).any()
    for place, row in enumerate(x):
        alone = sf.fit(row, family)
        assert alone.q == fits.q[place] and (alone.outliers == fits.outliers[place]).all()
        for name, value in alone.params.items():
            assert fits.params[name][place] == pytest.approx(value, rel=1e-7)


def test_a_ridge_with_no_summit_is_soon_given_up(monkeypatch):
    steps, evaluate = [], LqObjective.evaluate
    monkeypatch.setattr(LqObjective, "evaluate", lambda *a: steps.append(1) or evaluate(*a))
    t = 100 * np.random.default_rng(0).weibull(1.5, 1000)
    with pytest.raises(sf.FitError, match="did not converge"):
        sf.fit(sf.Intervals.right_censored(np.minimum(t, 60), t > 60), "inverse_gaussian")
    assert len(steps) < 200


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
@pytest.mark.parametrize("family", ["normal", "weibull", "gamma", "exponential", "poisson"])
def test_the_short_way_to_a_small_fit_ends_where_the_long_way_does(family, monkeypatch):
    samples = np.random.default_rng(2).gamma(4, 2, (10, 40))
    samples = samples.round() if family == "poisson" else samples
    short = [sf.fit(x, family) for x in samples]
    monkeypatch.setattr(mlq, "nearly_plain", lambda spec, batch, start: start)
    for x, fit in zip(samples, short, strict=True):
        long = sf.fit(x, family)
        assert fit.params == pytest.approx(long.params, rel=1e-7)
        assert fit.se == pytest.approx(long.se, rel=1e-3)
