"""Samples in which most rows are censored, against closed forms and nested families."""

import numpy as np
import pytest

import steadyfit as sf


@pytest.mark.parametrize(
    ("nested", "n", "seed"),
    [("weibull", 2000, 0), ("weibull", 2000, 1), ("weibull", 60_000, 0), ("lognormal", 10_000, 0)],
)
def test_generalised_gamma_is_as_likely_as_a_family_that_it_holds(nested, n, seed):
    rng = np.random.default_rng(seed)
    lives = 100 * (rng.weibull(1.7, n) if nested == "weibull" else rng.lognormal(0, 1, n))
    stops = rng.uniform(0, 60, n)
    times, running = np.minimum(lives, stops), lives > stops
    rows = sf.Intervals.right_censored(times, running)

    def log_likelihood(fit):
        return fit.dist.logpdf(times[~running]).sum() + fit.dist.logsf(times[running]).sum()

    fit = sf.fit(rows, "generalised_gamma")
    assert (fit.status, fit.n_outliers) == ("ok", 0)
    assert log_likelihood(fit) >= log_likelihood(sf.fit(rows, nested))


@pytest.mark.parametrize(("seed", "junk"), [(0, 0), (2, 0), (2, 100)])
def test_shifted_exponential_keeps_its_earliest_failures(seed, junk):
    rng = np.random.default_rng(seed)
    lives = 100 + rng.exponential(10, 5000)
    lives[:junk] = rng.uniform(10, 60, junk)
    times, running = np.minimum(lives, 105), lives > 105
    fit = sf.fit(sf.Intervals.right_censored(times, running), "exponential", shift=True)

    first, failures = times[junk:].min(), np.count_nonzero(~running[junk:])
    assert fit.n_outliers == junk
    assert fit.params["threshold"] == pytest.approx(first, abs=0.01)
    assert fit.params["rate"] == pytest.approx(failures / (times[junk:] - first).sum(), rel=0.005)


def test_shifted_gamma_keeps_the_earliest_failures_of_an_exponential():
    lives = 100 + np.random.default_rng(102).exponential(10, 5000)
    rows = sf.Intervals.right_censored(np.minimum(lives, 105), lives > 105)
    assert sf.fit(rows, "gamma", shift=True).n_outliers == 0
