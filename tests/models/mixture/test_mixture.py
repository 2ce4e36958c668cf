"""Mixtures and point masses of one column, against likelihoods written out with SciPy."""

import contextlib
import json
import pickle

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import steadyfit as sf
from steadyfit.cli.app import main

G = np.random.default_rng
TWO = sf.Mixture("normal", 2)


def two_normals(seed=0, n=400):
    rng = G(seed)
    return np.r_[rng.normal(0, 1, n * 5 // 8), rng.normal(4, 1.5, n * 3 // 8)]


def density(x, share, mean_1, sd_1, mean_2, sd_2):
    return share * stats.norm.pdf(x, mean_1, sd_1) + (1 - share) * stats.norm.pdf(x, mean_2, sd_2)


def estimates(fit, values=None):
    return [(values or fit.params)[k] for k in ("share_1", "mean_1", "sd_1", "mean_2", "sd_2")]


def maximum(objective, start):
    options = {"xatol": 1e-6, "fatol": 1e-10, "maxiter": 5000}
    return optimize.minimize(
        lambda p: -objective(p), start, method="Nelder-Mead", options=options
    ).x


def test_estimates_and_errors_are_those_of_the_likelihood():
    from statsmodels.tools.numdiff import approx_hess

    x = two_normals()
    fit = sf.fit(x, sf.Mixture("normal"))

    def loglik(p):
        return np.log(density(x, *p)).sum()

    best = maximum(loglik, [0.6, 0, 1, 4, 1.5])
    assert estimates(fit) == pytest.approx(best, abs=1e-3)
    errors = np.sqrt(np.diag(np.linalg.inv(-approx_hess(best, loglik))))
    assert estimates(fit, fit.se) == pytest.approx(errors, rel=0.01)
    assert estimates(fit, fit.bootstrap(200).se) == pytest.approx(errors, rel=0.35)
    first = best[0] * stats.norm.pdf(x, *best[1:3]) / density(x, *best)
    assert fit.membership == pytest.approx(np.c_[first, 1 - first], abs=1e-3)


@pytest.mark.parametrize("corrected", [False, True])
def test_a_given_q_maximises_the_lq_likelihood(corrected):
    x, q, grid = np.r_[two_normals(), 14, 16], 0.8, np.linspace(-10, 20, 2001)

    def objective(p):
        if not corrected:
            return (density(x, *p) ** (1 - q)).sum()
        gamma = (1 - q) / q
        charge = np.log(np.trapezoid(density(grid, *p) ** (1 + gamma), grid)) / (1 + gamma)
        return np.log((density(x, *p) ** gamma).mean()) / gamma - charge

    fit = sf.fit(x, TWO, method=sf.MLq(q, corrected=corrected))
    assert estimates(fit) == pytest.approx(maximum(objective, [0.6, 0, 1, 4, 1.5]), abs=5e-3)


def test_rounded_rows_count_by_their_cells():
    x = two_normals(1, 800).round()

    def loglik(p):
        below = [
            p[0] * stats.norm.cdf(y, *p[1:3]) + (1 - p[0]) * stats.norm.cdf(y, *p[3:])
            for y in (x - 0.5, x + 0.5)
        ]
        return np.log(below[1] - below[0]).sum()

    best = maximum(loglik, [0.6, 0, 1, 4, 1.5])
    assert estimates(sf.fit(x, TWO)) == pytest.approx(best, abs=1e-3)
    assert estimates(sf.fit(sf.Intervals(x - 0.5, x + 0.5), TWO)) == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("family", [TWO, sf.Mixture("normal"), None])
def test_order_units_and_counts_change_nothing(family):
    x = np.r_[two_normals(2).round(1), 999, 999]
    fit, (values, counts) = sf.fit(x, family), np.unique(x, return_counts=True)
    assert np.flatnonzero(fit.outliers).tolist() == [400, 401]
    assert sf.fit(G(0).permutation(x), family).params == fit.params
    assert sf.fit(values, family, counts=counts).params == pytest.approx(fit.params)
    scaled = np.divide(estimates(sf.fit(x * 1e-7, family)), [1, *[1e-7] * 4])
    assert scaled == pytest.approx(estimates(fit), abs=2e-3)


def test_whole_weights_give_the_estimates_of_repeated_rows():
    x, weights = two_normals(3), G(3).integers(1, 4, 400)
    expected = maximum(lambda p: weights @ np.log(density(x, *p)), [0.6, 0, 1, 4, 1.5])
    assert estimates(sf.fit(x, TWO, weights=weights * 1e6)) == pytest.approx(expected, abs=1e-3)


def test_large_and_dask_inputs_agree_with_the_rows():
    import dask.array as da

    x = np.r_[two_normals(4, 40_000), [-9999] * 300]
    exact = sf.fit(x, TWO, counts=np.ones(len(x)))
    for data in (x, da.from_array(x, 9000)):
        fit = sf.fit(data, sf.Mixture("normal"))
        assert fit.params == pytest.approx(exact.params, abs=1e-3)
        assert fit.n_outliers == 300


def test_scatter_between_and_beyond_the_components_is_set_aside():
    rng = G(5)
    real = np.r_[rng.normal(0, 1, 300), rng.normal(20, 1, 200), rng.normal(-12, 1, 15)]
    junk = rng.uniform(-50, 60, 50)
    fit = sf.fit(np.r_[real, junk], sf.Mixture("normal"))
    assert [part.params["mean"] for part in fit.components] == pytest.approx([0, 20, -12], abs=0.7)
    apart = np.abs(junk[:, None] - [0, 20, -12]).min(axis=1) > 5
    assert fit.outliers[515:][apart].all()
    assert fit.outliers[:515].mean() < 0.01
    assert not fit.membership[fit.outliers].any()


def test_no_component_collapses_onto_a_code():
    x = np.r_[two_normals(6), [2.0] * 60]
    with pytest.warns(sf.FitWarning, match="60 of 460 values equal 2"):
        fit = sf.fit(x, sf.Mixture("normal"))
    assert fit.params == pytest.approx(sf.fit(x[:400], TWO).params, abs=1e-3)


def test_different_families_find_their_own_rows():
    x = np.r_[2 * G(7).weibull(3, 300), G(8).lognormal(2.5, 0.5, 200)]
    fit = sf.fit(x, sf.Mixture(["lognormal", "weibull"]))
    assert fit.params == sf.fit(x, "lognormal + weibull").params
    assert [part.family for part in fit.components] == ["weibull", "lognormal"]
    assert fit.params["shape_1"] == pytest.approx(3, abs=0.4)


def test_edges_go_to_the_rows():
    x = np.r_[1 + G(0).pareto(3, 300), 10 * (1 + G(1).pareto(3, 200))]
    fit = sf.fit(x, sf.Mixture("pareto", 2))
    assert [fit.params["minimum_1"], fit.params["minimum_2"]] == pytest.approx(
        [x.min(), x[300:].min()]
    )


def test_zero_inflated_poisson_solves_its_equations():
    x = G(9).poisson(2, 1000) * (G(10).random(1000) > 0.3)
    mean = optimize.brentq(lambda m: m / -np.expm1(-m) - x[x > 0].mean(), 0.1, 9)
    fit = sf.fit(np.r_[x, 99, 99, 2.5], sf.Inflated("poisson"))
    assert fit.params == pytest.approx(
        {"share": x.mean() / mean, "mean": mean, "share_at_0": 1 - x.mean() / mean}, abs=1e-4
    )
    assert np.flatnonzero(fit.outliers).tolist() == [1000, 1001, 1002]
    assert fit.dist.pmf(0) == pytest.approx((x == 0).mean(), abs=1e-4)


def test_point_masses_beside_a_continuous_family_are_the_observed_shares():
    inner = G(11).beta(2, 3, 300)
    fit = sf.fit(np.r_[inner, [0] * 150, [1] * 50], sf.Inflated("beta", at=[0, 1]))
    a, b, *_ = stats.beta.fit(inner, floc=0, fscale=1)
    assert list(fit.params.values()) == pytest.approx([0.6, a, b, 0.3, 0.1], rel=1e-3)
    assert fit.se["share_at_0"] == pytest.approx(np.sqrt(0.3 * 0.7 / 500), rel=1e-3)
    assert fit.quantile([0.2, 0.6, 0.95]).value == pytest.approx(
        [0, stats.beta.median(a, b), 1], abs=1e-3
    )
    assert fit.dist.cdf([-1e-9, 0, 1]) == pytest.approx([0, 0.3, 1], abs=1e-4)
    assert fit.dist.mean() == pytest.approx(0.6 * a / (a + b) + 0.1, rel=1e-3)


def test_units_that_never_fail():
    rng = G(12)
    life, seen = (
        np.where(rng.random(600) < 0.3, np.inf, 10 * rng.weibull(2, 600)),
        rng.uniform(5, 40, 600),
    )
    time, censored = np.minimum(life, seen), life > seen

    def loglik(p):
        law = stats.weibull_min(p[1], scale=p[2])
        return np.log(np.where(censored, 1 - p[0] * law.cdf(time), p[0] * law.pdf(time))).sum()

    fit = sf.fit(sf.Intervals.right_censored(time, censored), sf.Inflated("weibull", at=np.inf))
    assert list(fit.params.values())[:3] == pytest.approx(maximum(loglik, [0.7, 2, 10]), rel=1e-3)
    assert fit.quantile(0.9).value == np.inf
    assert not fit.membership[~censored, 1].any()


def test_the_distribution_agrees_with_itself():
    fit = pickle.loads(pickle.dumps(sf.fit(np.exp(two_normals(13) / 2), sf.Mixture("gamma", 2))))
    dist, p = fit.dist, np.array([1e-9, 0.3, 0.99])
    assert dist.cdf(dist.ppf(p)) == pytest.approx(p, rel=1e-6)
    assert dist.sf(dist.isf(p)) == pytest.approx(p, rel=1e-6)
    assert integrate.quad(dist.pdf, 0, 3)[0] == pytest.approx(dist.cdf(3))
    assert stats.kstest(dist.rvs(2000, random_state=0), dist.cdf).pvalue > 0.01
    assert dist.var() == pytest.approx(dist.moment(2) - dist.mean() ** 2)


def test_groups_are_fitted_as_they_would_be_alone():
    samples = {"two": two_normals(14), "one": np.r_[G(1).normal(size=99), 50], "none": np.ones(2)}
    with pytest.warns(sf.FitWarning, match="1 of 3 groups"):
        fits = sf.fit_many(samples, sf.Mixture("normal"))
    assert fits["two"].params == sf.fit(samples["two"], sf.Mixture("normal")).params
    row = list(fits).index("one")
    assert fits.params["mean_1"][row] == pytest.approx(samples["one"][:99].mean(), abs=1e-3)
    assert np.isnan(fits.params["mean_2"][row])
    assert fits.n_outliers.sum() == 1
    json.dumps(fits.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: sf.fit(x[:12], sf.Mixture("normal", 4)), sf.DataError, "Too few values for 4"),
        (lambda x: sf.fit(np.tile([1.0, 2, 3], 50), TWO), sf.DataError, "3 of them distinct"),
        (lambda x: sf.fit([], TWO), sf.DataError, "Too few"),
        (lambda x: sf.fit(x - 9, sf.Mixture("gamma")), sf.DataError, "needs values above 0"),
        (lambda x: sf.fit(x, sf.Inflated("normal")), sf.DataError, "No value is equal to 0"),
        (lambda x: sf.fit(x, TWO, method=sf.Hellinger()), ValueError, "Lq-likelihood"),
        (lambda x: sf.fit(x, TWO, truncated=(-9, None)), ValueError, "does not apply"),
        (lambda x: sf.Mixture("normal", 0), ValueError, "from 1 to 20"),
        (lambda x: sf.Mixture(["normal", "poisson"]), ValueError, "all be for counts"),
        (lambda x: sf.Inflated("poisson", at=0.5), ValueError, "must be counts"),
        (lambda x: sf.Inflated("gamma", at=np.nan), ValueError, "must be a number"),
        (lambda x: sf.fit(x, "gamma + mass at zero"), ValueError, "needs a number"),
    ],
)
def test_bad_requests_name_their_cause(call, error, words):
    with pytest.raises(error, match=words):
        call(two_normals())


def test_plot_and_report_show_each_part():
    from matplotlib.figure import Figure

    x = np.r_[np.exp(2 * two_normals(15, 800)), np.zeros(200)]
    fit = sf.fit(x, sf.Inflated(sf.Mixture("lognormal", 2)))
    ax = sf.plots.density(fit, ax=Figure().add_subplot())
    shares = [f"{fit.params[name]:.0%}" for name in ("share_1", "share_2")]
    assert {*shares, "mass at 0: 20%"} <= set(ax.get_legend_handles_labels()[1])
    assert "log scale" in ax.get_xlabel()
    assert "point mass" in fit.report()


def test_the_command_line_takes_a_mixture_by_name(tmp_path, capsys, monkeypatch):
    x, path = two_normals(), tmp_path / "x.txt"
    np.savetxt(path, x)
    monkeypatch.setattr("sys.argv", ["steadyfit", "fit", str(path), "-f", "2 normal", "--json"])
    with contextlib.suppress(SystemExit):
        main()
    assert json.loads(capsys.readouterr().out)["params"] == pytest.approx(sf.fit(x, TWO).params)


def test_a_chosen_number_of_components_never_fails_for_being_too_large(monkeypatch):
    from steadyfit.models.mixture.likelihood import Likelihood

    monkeypatch.setattr(Likelihood, "has_collapsed", lambda self, *_: len(self.specs) > 2)
    x = np.r_[two_normals(), G(1).normal(15, 1, 100)]
    assert len(sf.fit(x, sf.Mixture("normal")).components) == 2
    with pytest.raises(sf.DataError, match="cannot support 3"):
        sf.fit(x, sf.Mixture("normal", 3))


def test_influence_at_a_point_mass_is_the_effect_of_one_row_more():
    x = G(9).poisson(3, 4000) * (G(10).random(4000) > 0.3)
    fit, more = (
        sf.fit(v, sf.Inflated("poisson"), method=sf.MLq(0.7)) for v in (x, [*x, *[0] * 20])
    )
    effect = (more.params["share_at_0"] - fit.params["share_at_0"]) * len(x) / 20
    rest = sf.fit([*x, *[3] * 20], sf.Inflated("poisson"), method=sf.MLq(0.7))
    effect -= (rest.params["share_at_0"] - fit.params["share_at_0"]) * len(x) / 20
    assert -np.diff(fit.influence([0, 3])["share_at_0"]) == pytest.approx([effect], rel=0.03)
