"""A point mass beyond which no row lies cuts the components off."""

import numpy as np
import pytest
from numpy.random import default_rng as G
from pytest import approx
from scipy import optimize, stats

import steadyfit as sf
from steadyfit.models.mixture.cells import Cells


def capped(n=2000, seed=0):
    return G(seed).normal(85, 15, n).clip(max=100)


@pytest.mark.parametrize("body", ["normal", sf.Mixture("normal")])
@pytest.mark.parametrize("step", [0, 1])
def test_the_component_is_the_truncated_fit_to_the_other_rows(body, step):
    x = capped().round() if step else capped()
    below, edge = x[x < 100], 100 - step / 2

    def loss(p):
        law = stats.norm(*p)
        each = law.cdf(below + 0.5) - law.cdf(below - 0.5) if step else law.pdf(below)
        return -np.log(each / law.cdf(edge)).sum()

    best = optimize.minimize(loss, [85, 15], method="Nelder-Mead").x
    fit = sf.fit(np.r_[x, 999, 999], sf.Inflated(body, at=100))
    assert [fit.params["mean"], fit.params["sd"]] == approx(best, abs=0.01)
    assert fit.params["share_at_100"] == approx((x == 100).mean(), abs=1e-4)
    assert np.flatnonzero(fit.outliers).tolist() == [2000, 2001]


@pytest.mark.parametrize(
    ("x", "asked"),
    [
        (capped(), None),
        (capped().round(), None),
        (G(1).gamma(2, 20, 1500).clip(20, 100), sf.Inflated("gamma", at=[20, 100])),
        (G(2).poisson(95, 800).clip(max=100), sf.Inflated("poisson", at=100)),
        # Rows that rise ever faster have no truncated normal of greatest likelihood.
        ((103 - 10 * G(3).weibull(0.8, 800)).clip(max=100), sf.Inflated("normal", at=100)),
    ],
)
def test_nothing_lies_beyond_the_cap(x, asked, tmp_path):
    fit = sf.fit(x, asked)
    fit.save(tmp_path / "fit.json")
    for found in fit, sf.load(tmp_path / "fit.json"):
        assert found.tail(100).value == 0 and found.quantile(0.9999).value == 100
        assert found.is_outlier([100, 101]).tolist() == [False, True]
        assert found.mean().value == approx(x.mean(), abs=0.05 * x.std())
    drawn = fit.dist.rvs(20_000, random_state=0)
    assert drawn.max() == 100 and (drawn == 100).mean() == approx((x == 100).mean(), abs=0.015)
    assert fit.dist.mean() == approx(fit.mean().value, rel=1e-4)
    assert fit.dist.std() == approx(drawn.std(), rel=0.05)


def test_a_heap_among_the_rows_cuts_nothing():
    x = np.r_[G(4).normal(85, 15, 500), [100] * 100]
    fit = sf.fit(x, sf.Inflated("normal", at=100))
    assert fit.tail(100).value == approx(stats.norm.sf(100, *stats.norm.fit(x[:500])) * 5 / 6, 1e-3)


def test_weighted_rows_beside_a_cap_are_condensed_at_no_cost_in_accuracy(monkeypatch):
    x, weights = capped(20_000), G(1).uniform(0.5, 2, 20_000)
    sizes, logs = [], Cells.logs
    with monkeypatch.context() as patch:
        patch.setattr(Cells, "condensed", lambda cells, at: cells)
        whole = sf.fit(x, sf.Inflated("normal", at=100), weights=weights)

    def counted(cells, family, theta):
        sizes.append(len(cells.x) * (theta.shape[1] > 1))
        return logs(cells, family, theta)

    monkeypatch.setattr(Cells, "logs", counted)
    fit = sf.fit(x, sf.Inflated("normal", at=100), weights=weights)
    assert 0 < max(sizes) < 2000
    assert fit.params == approx(whole.params, rel=1e-6)
    assert fit.se == approx(whole.se, rel=1e-3)
