"""Probability paper and return levels."""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import steadyfit as sf


def test_weibull_paper_places_failures_by_kaplan_and_meier():
    rng = np.random.default_rng(0)
    life, end = 100 * rng.weibull(2, 60), rng.uniform(20, 200, 60)
    seen = np.minimum(life, end)
    fit = sf.fit(sf.Intervals.right_censored(seen, life > end), "weibull")
    points, line = sf.plots.probability(fit, ax=Figure().subplots()).lines[:2]
    np.testing.assert_allclose(np.log(line.get_xdata()), line.get_ydata(), atol=1e-9)
    x, curve = (
        points.get_xdata(),
        stats.ecdf(stats.CensoredData.right_censored(seen, life > end)).cdf,
    )
    np.testing.assert_allclose(x, np.sort(life[life <= end]))
    middles = (curve.evaluate(x) + curve.evaluate(x * (1 - 1e-9))) / 2
    np.testing.assert_allclose(fit.dist.cdf(np.exp(points.get_ydata())), middles, atol=1e-3)


def test_return_levels_follow_the_fit_and_the_record():
    x = np.random.default_rng(0).gumbel(100, 20, 50)
    fit = sf.fit(x, "gumbel")
    points, line = sf.plots.return_levels(fit, per_year=2, ax=Figure().subplots()).lines[:2]
    np.testing.assert_allclose(fit.dist.sf(line.get_ydata()), 1 / (2 * line.get_xdata()))
    np.testing.assert_allclose(points.get_xydata()[-1], [50, x.max()])
