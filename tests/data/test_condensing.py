import numpy as np
import pytest
from scipy import optimize, stats

import steadyfit as sf
from steadyfit.data.batch import Batch
from steadyfit.data.condensing import condense
from steadyfit.data.sample import Prepared

N = 12_000


def recorded(kind, seed=0, n=N):
    rng = np.random.default_rng(seed)
    t, (first, last) = 100 * rng.weibull(1.5, n), np.sort(rng.uniform(1, 250, (2, n)), axis=0)
    if kind == "right":
        return np.minimum(t, last), np.where(t > last, np.inf, t)
    if kind == "left":
        return np.where(t < first, -np.inf, t), np.maximum(t, first)
    if kind == "narrow":
        return t * rng.uniform(0.99, 1, n), t * rng.uniform(1, 1.01, n)
    ends = np.array([np.full(n, -np.inf), first, last, np.full(n, np.inf)])
    place = (t > first).astype(int) + (t > last)
    return ends[place, np.arange(n)], ends[place + 1, np.arange(n)]


def log_likelihood(law, low, high, weights=1.0):
    chance = np.where(low == high, law.pdf(low), law.sf(low) - law.sf(high))
    return np.sum(weights * np.log(chance))


@pytest.mark.parametrize("kind", ["right", "left", "narrow", "inspected"])
@np.errstate(all="ignore")
def test_a_few_rows_have_the_sums_of_all(kind):
    low, high = recorded(kind)
    counts = np.random.default_rng(1).lognormal(size=(2, N))
    fewer = condense(low, high, counts)

    def total(low, high, counts):
        return counts @ (np.tanh(low / 90) * np.tanh(high / 120))

    assert fewer.shape[1] < N / 2 and (fewer[0] <= fewer[1]).all()
    assert fewer[2:].sum(axis=1) == pytest.approx(counts.sum(axis=1), rel=1e-12)
    assert total(*fewer[:3]) == pytest.approx(total(low, high, counts[0]), rel=1e-5)


@np.errstate(all="ignore")
def test_ties_the_outermost_rows_and_those_spared_stay_as_they_are():
    x = np.r_[np.random.default_rng(2).normal(size=N), 1e300]
    counts = np.where(np.arange(N + 1) == 5, 400.0, 1.0)
    values, _, found = condense(x, x, counts[None], np.abs(x) < 0.01)
    assert np.isin([x.min(), 1e300, *x[np.abs(x) < 0.01]], values).all()
    assert found[values == x[5]].tolist() == [400.0]


@pytest.mark.parametrize("kind", ["right", "left", "narrow", "inspected"])
@pytest.mark.parametrize("family", ["weibull", "gamma"])
def test_a_large_fit_is_the_maximum_of_every_rows_likelihood(kind, family):
    low, high = recorded(kind)
    fit = sf.fit(sf.Intervals(low, high), family, method=sf.MLq(1))
    law = {"weibull": stats.weibull_min, "gamma": stats.gamma}[family]
    found, root = np.array(list(fit.params.values())), np.linalg.cholesky(fit.cov)

    def at(steps):
        shape, scale = found + root @ steps
        return log_likelihood(law(shape, scale=scale), low, high)

    # Per standard error, the slope is about the distance to the maximum.
    assert np.abs([(at(step) - at(-step)) / 0.2 for step in 0.1 * np.eye(2)]).max() < 0.01
    assert fit.loglik == pytest.approx(at(np.zeros(2)), abs=1e-4)


def test_a_kink_is_found_among_the_rows_themselves():
    rng = np.random.default_rng(3)
    x, counts = rng.laplace(3, 2, N + 1), 2 * rng.integers(1, 3, N + 1)
    counts[0] = 1
    fit = sf.fit(x, "laplace", counts=counts, method=sf.MLq(1))
    assert fit.params["location"] == pytest.approx(np.median(np.repeat(x, counts)), abs=1e-5)


@pytest.mark.parametrize("family", ["weibull", "student_t", "pareto"])
def test_condensing_changes_neither_flags_nor_estimates(family, monkeypatch):
    rng = np.random.default_rng(4)
    draws = {"weibull": rng.weibull(2, N), "student_t": rng.standard_t(6, N) + 9}
    t, watch = draws.get(family, 1 + rng.pareto(4, N)), rng.uniform(1, 20, N)
    t[:300], watch[:300] = rng.uniform(1e5, 1e6, 300), np.inf
    x = sf.Intervals.right_censored(np.minimum(t, watch), t > watch)
    weights = rng.uniform(0.5, 2, N)
    fit = sf.fit(x, family, weights=weights)
    monkeypatch.setattr(Prepared, "is_large", False)
    whole = sf.fit(x, family, weights=weights)
    assert fit.outliers[:300].all() and (fit.outliers == whole.outliers).all()
    for name, value in whole.params.items():
        assert abs(fit.params[name] - value) < 0.01 * whole.se[name]
    assert fit.se == pytest.approx(whole.se, rel=1e-3)


def test_neither_order_nor_units_matter():
    low, high = recorded("inspected")
    order = np.random.default_rng(5).permutation(N)
    fit = sf.fit(sf.Intervals(low, high), "weibull")
    other = sf.fit(sf.Intervals(1e3 * low[order], 1e3 * high[order]), "weibull")
    assert other.params["shape"] == pytest.approx(fit.params["shape"], rel=1e-7)
    assert other.params["scale"] == pytest.approx(1e3 * fit.params["scale"], rel=1e-7)


def test_a_large_censored_mixture_is_the_maximum_of_every_rows_likelihood():
    rng = np.random.default_rng(6)
    t = np.where(rng.random(N) < 0.3, rng.normal(20, 2, N), rng.normal(10, 1.5, N))
    watch = rng.uniform(8, 30, N)
    low, high = np.minimum(t, watch), np.where(t > watch, np.inf, t)
    fit = sf.fit(sf.Intervals(low, high), sf.Mixture("normal", 2))

    def loss(p):
        parts = (p[0], stats.norm(p[1], p[2])), (1 - p[0], stats.norm(p[3], p[4]))
        each = (share * np.where(t > watch, law.sf(low), law.pdf(low)) for share, law in parts)
        return -np.log(sum(each)).sum()

    best = optimize.minimize(loss, [0.7, 10, 1.5, 20, 2], bounds=[(0.5, 0.9), *[(1, 30)] * 4])
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-3)


def test_a_huge_sample_is_fitted_on_just_the_rows_that_are_not_flagged():
    rng = np.random.default_rng(7)
    x = np.r_[rng.normal(size=1_000_000), rng.normal(5, 1, 50_000)]
    fit = sf.fit(x, "normal")
    assert 45_000 < fit.n_outliers < 52_000
    assert fit.core.kept.batch.n[0] == len(x) - fit.outliers.sum()


@pytest.mark.parametrize("width", [5, 60])
def test_quantiles_of_counted_values_are_those_of_the_repeated_ones(width):
    rng, shares = np.random.default_rng(8), np.array([0, 0.1, 0.5, 0.77, 1])
    values, counts = rng.normal(size=(7, width)).round(1), rng.integers(0, 4, (7, width))
    counts[:, 0] = 1
    expected = [np.quantile(np.repeat(*pair), shares) for pair in zip(values, counts, strict=True)]
    batch = Batch.of(values, 1.0 * counts)
    for rows in (batch, batch.merged(), batch.merged().merged()):
        assert rows.quantiles_at(shares) == pytest.approx(np.array(expected))
