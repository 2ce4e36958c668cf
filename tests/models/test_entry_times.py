"""An entry time for each row of one variable."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from statsmodels.tools.numdiff import approx_hess

import steadyfit as sf

LAWS = {
    "weibull": lambda shape, scale: stats.weibull_min(shape, scale=scale),
    "lognormal": lambda meanlog, sdlog: stats.lognorm(sdlog, scale=np.exp(meanlog)),
    "loglogistic": lambda shape, scale: stats.fisk(shape, scale=scale),
    "exponential": lambda rate: stats.expon(scale=1 / rate),
    "gamma": lambda shape, scale: stats.gamma(shape, scale=scale),
    "inverse_gaussian": lambda mean, shape: stats.invgauss(mean / shape, scale=shape),
    "normal": lambda mean, sd: stats.norm(mean, sd),
    "gumbel": lambda location, scale: stats.gumbel_r(location, scale),
    "student_t": lambda location, scale, df: stats.t(df, location, scale),
    "gev": lambda location, scale, shape: stats.genextreme(-shape, location, scale),
}
TRUTHS = {
    "weibull": (2, 10),
    "lognormal": (2, 0.5),
    "loglogistic": (4, 9),
    "exponential": (0.1,),
    "gamma": (4, 2.5),
    "inverse_gaussian": (10, 40),
    "normal": (10, 3),
    "gumbel": (8, 3),
    "student_t": (10, 2, 4),
    "gev": (8, 3, 0.1),
}


def fleet(family="weibull", seed=0, n=500, watch=8.0):
    rng = np.random.default_rng(seed)
    life, entry = LAWS[family](*TRUTHS[family]).rvs(n, random_state=rng), rng.uniform(0, 9, n)
    life, entry = life[life > entry], entry[life > entry]
    return np.minimum(life, entry + watch), life > entry + watch, entry


def fitted(time, running, entry, family="weibull", **options):
    rows = sf.Intervals.right_censored(time, running) if running.any() else time
    return sf.fit(rows, family, truncated=(entry, None), **options)


@pytest.mark.parametrize("watch", [8.0, np.inf])
@pytest.mark.parametrize("family", LAWS)
def test_plain_fit_maximises_the_left_truncated_likelihood(family, watch):
    time, running, entry = fleet(family, watch=watch)

    def cost(params):
        law = LAWS[family](*params)
        return -np.sum(np.where(running, law.logsf(time), law.logpdf(time)) - law.logsf(entry))

    options = {"xatol": 1e-6, "fatol": 1e-9}
    best = optimize.minimize(cost, TRUTHS[family], method="Nelder-Mead", options=options)
    fit = fitted(time, running, entry, family, method=sf.MLq(1))
    assert isinstance(fit, sf.Fit)
    assert list(fit.params.values()) == pytest.approx(best.x, rel=1e-4, abs=1e-5)
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-3)
    assert fit.quantile(0.1).value == pytest.approx(LAWS[family](*best.x).ppf(0.1), rel=1e-4)
    # The sandwich and the curvature agree only as far as the sample is typical.
    cov = np.linalg.inv(approx_hess(best.x, cost))
    errors = np.sqrt(cov.diagonal())
    assert list(fit.se.values()) == pytest.approx(errors, rel=0.25)
    correlation = fit.cov / np.outer(*[list(fit.se.values())] * 2)
    assert correlation == pytest.approx(cov / np.outer(errors, errors), abs=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_default_keeps_clean_rows_and_sets_junk_aside(seed):
    time, running, entry = fleet(seed=seed)
    clean = fitted(time, running, entry)
    assert clean.n_outliers == 0
    assert clean.params == pytest.approx(clean.mle, rel=0.02)
    junk = np.arange(len(time)) % 12 == 0
    fit = fitted(np.where(junk, 600 + 60 * time, time), running & ~junk, entry)
    assert (fit.outliers == junk).all()
    assert ((fit.weights == 0) == junk).all()
    assert sorted(np.concatenate([group.rows for group in fit.junk])) == list(np.flatnonzero(junk))
    rest = fitted(time[~junk], running[~junk], entry[~junk], method=sf.MLq(fit.q))
    assert fit.params == pytest.approx(rest.params, rel=1e-4)
    assert fit.mle["shape"] < 1
    assert fit.is_outlier([10, 600]).tolist() == [False, True]


def test_a_row_is_judged_by_its_own_entry():
    time, running, entry = fleet(watch=np.inf)
    time[:2], entry[:2] = 60.0, (59.5, 1.0)
    fit = fitted(time, running, entry)
    assert np.flatnonzero(fit.outliers).tolist() == [1]
    assert fit.n_outliers == 1


def test_equal_entries_agree_with_one_limit():
    time = fleet(watch=np.inf)[0]
    time = time[time > 5]
    each, one = (
        sf.fit(time, "weibull", truncated=(low, None), method=sf.MLq(1))
        for low in ([5] * len(time), 5)
    )
    assert each.params == pytest.approx(one.params, rel=1e-5)
    assert each.se == pytest.approx(one.se, rel=0.01)


def test_units_order_counts_and_weights():
    time, running, entry = rows = fleet()
    fit = fitted(*rows)
    other = fitted(1e6 * time[::-1], running[::-1], 1e6 * entry[::-1])
    assert other.params["scale"] == pytest.approx(1e6 * fit.params["scale"], rel=1e-5)
    counts = np.arange(len(time)) % 3 + 1
    repeated = fitted(*(np.repeat(column, counts) for column in rows), method=sf.MLq(1))
    counted = fitted(*rows, counts=counts, method=sf.MLq(1))
    assert (counted.n, counted.se) == (repeated.n, pytest.approx(repeated.se, rel=1e-4))
    weighted = fitted(*rows, weights=counts / 7, method=sf.MLq(1))
    assert weighted.params == pytest.approx(repeated.params, rel=1e-5)


def test_durations_are_seconds():
    time, running, entry = fleet()
    fit = fitted(pd.to_timedelta(time, unit="h"), running, pd.to_timedelta(entry, unit="h"))
    assert fit.params == pytest.approx(fitted(3600 * time, running, 3600 * entry).params, rel=1e-5)


def test_rows_that_say_nothing_are_counted():
    time, running, entry = fleet()
    time[0], entry[1], entry[2], entry[3] = np.nan, np.nan, time[2], 0.0
    time[4], running[4] = np.inf, False
    fit = fitted(time, running, entry)
    assert (fit.n, fit.n_missing) == (len(time) - 3, 3)
    assert np.flatnonzero(fit.outliers).tolist() == [4]
    assert fit.params == pytest.approx(
        fitted(*(np.delete(a, [0, 1, 2, 4]) for a in (time, running, entry))).params, rel=1e-4
    )


def test_result_prints_resamples_and_saves(tmp_path):
    time, _, entry = fleet(watch=np.inf)
    time[7] = 9999
    pd.DataFrame({"age": time, "since": entry}).to_csv(file := tmp_path / "a.csv", index=False)
    fit = sf.fit(file, "weibull", column="age", truncated=("since", None))
    assert f"{len(time)} entered late" in str(fit)
    assert "9999" in str(fit)
    assert np.isnan(fit.quantile(0.5).observed)
    assert fit.bootstrap(100).se == pytest.approx(fit.se, rel=0.25)
    fit.save(tmp_path / "fit.json")
    assert sf.load(tmp_path / "fit.json").quantile(0.1).low == pytest.approx(fit.quantile(0.1).low)
    fit.save_flags(tmp_path / "flags.csv", outliers_only=True)
    assert pd.read_csv(tmp_path / "flags.csv")["value"].tolist() == [9999]
    with pytest.raises(ValueError, match="input"):
        fit.save_flags(file)
    for refused in (fit.plot, fit.report, fit.goodness_of_fit, lambda: fit.influence(1)):
        with pytest.raises(ValueError, match="entry times"):
            refused()


TIME, _, ENTRY = fleet(n=60)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truncated": (TIME + 1, None)}, r"Entry comes after exit.*truncated=\(entry"),
        ({"truncated": (ENTRY[1:], None)}, "entry times for"),
        ({"truncated": (np.array([0.0]), None)}, "has 1 entry times"),
        ({"truncated": (ENTRY, 99)}, "no upper limit"),
        ({"truncated": (None, TIME + 1)}, "each end of truncated is one number"),
        ({"truncated": ENTRY}, r"must be \(low, high\)"),
        ({"x": pd.to_timedelta(TIME, unit="h")}, "as durations, or as numbers"),
        ({"x": [3, 4], "truncated": ([1, 2], None)}, "Too few rows"),
        ({"family": None}, "name one of these families"),
        ({"family": "poisson"}, "name one of these families"),
        ({"family": stats.burr12}, "name one of these families"),
        ({"family": sf.Mixture("weibull")}, "name one of these families"),
        ({"fixed": {"shape": 2}}, "fixed does not go"),
        ({"shift": True}, "shift does not go"),
        ({"resolution": 0.1}, "resolution does not go"),
        ({"threshold": 3}, "threshold does not go"),
        ({"method": sf.Hellinger()}, "use MLq"),
        ({"x": stats.CensoredData.right_censored(TIME, TIME > 9)}, "order"),
        ({"x": sf.Intervals.right_censored(TIME, TIME > 0)}, "no events"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        sf.fit(**{"x": TIME, "family": "weibull", "truncated": (ENTRY, None)} | options)


def test_other_entry_points_refuse_limits_for_each_row():
    with pytest.raises(ValueError, match="entry times"):
        sf.compare(TIME, truncated=(ENTRY, None))
    with pytest.raises(ValueError, match="entry times"):
        sf.fit_many(TIME, "weibull", by=TIME > 9, truncated=(ENTRY, None))
