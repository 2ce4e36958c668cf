import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize, stats

import steadyfit as sf
from steadyfit.families import FAMILIES
from steadyfit.families.bulk import PROBABILITIES
from steadyfit.families.generic import scipy_internals
from steadyfit.families.generic.formulas import FORMULAS
from steadyfit.families.resolve import resolve_family

G = np.random.default_rng
MLE = sf.MLq(1)


def member(family, shift=False, **params):
    settled = resolve_family(family, shift=shift).given({})
    return settled, settled.to_theta(np.array([[params[key]] for key in settled.parameters]))


def test_names_find_our_own_family_first_and_then_scipys():
    assert resolve_family("Gamma") is FAMILIES["gamma"]
    assert list(resolve_family(stats.gamma).parameters) == ["a", "loc", "scale"]
    assert resolve_family("BURR12") is resolve_family(stats.burr12)
    for typed, nearest in (("bur12", "burr12"), ("lognormall", "lognormal")):
        with pytest.raises(ValueError, match=f"Did you mean '{nearest}'"):
            resolve_family(typed)
    with pytest.raises(TypeError, match="univariate"):
        resolve_family(stats.multivariate_normal)


def test_a_built_in_name_does_not_load_scipy_stats():
    code = (
        "import sys; from steadyfit.families.resolve import resolve_family as r;"
        "r('weibull'); r('weibull', shift=True); assert 'scipy.stats' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("method", [MLE, sf.MLq(0.7), None, sf.Hellinger()])
def test_a_scipy_twin_agrees_with_the_built_in_family(method):
    x = np.r_[3 * G(1).weibull(1.7, 300), [] if method is MLE else [80.0] * 10]
    ours, twin = sf.fit(x, "weibull", method=method), sf.fit(x, stats.weibull_min, method=method)
    for own, theirs in (("shape", "c"), ("scale", "scale")):
        assert twin.params[theirs] == pytest.approx(ours.params[own], rel=1e-4)
        assert twin.se[theirs] == pytest.approx(ours.se[own], rel=1e-3)
    assert twin.quantile(0.99)[:2] == pytest.approx(ours.quantile(0.99)[:2], rel=1e-3)
    assert (twin.outliers == ours.outliers).all()


@pytest.mark.parametrize(
    "truth",
    [stats.burr12(3, 2), stats.johnsonsu(1, 2, 5, 3), stats.genextreme(0.2), stats.beta(2, 0.7)],
    ids=lambda truth: truth.dist.name,
)
def test_maximum_likelihood_is_not_improved_by_a_direct_search(truth):
    x = truth.rvs(1000, random_state=2)
    result = sf.fit(x, truth.dist, method=MLE)
    free = [key for key, se in result.se.items() if se > 0]

    def cost(values):
        return -truth.dist.logpdf(x, **dict(zip(free, values, strict=True))).sum()

    found = [result.params[key] for key in free]
    assert cost(found) < optimize.minimize(cost, found, method="Nelder-Mead").fun + 1e-6


@pytest.mark.parametrize("method", [None, sf.Hellinger()])
@pytest.mark.parametrize(
    "truth",
    [
        stats.nakagami(2, scale=1e6),
        stats.skewnorm(4, -50, 2),
        stats.laplace_asymmetric(2),
        stats.triang(0.3),
        stats.uniform(3, 4),
        stats.binom(20, 0.3),
        stats.nbinom(2.5, 0.2),
        stats.dlaplace(0.5),
    ],
    ids=lambda truth: truth.dist.name,
)
def test_far_junk_is_set_aside(truth, method):
    bulk = truth.rvs(2000, random_state=3)
    x = np.r_[bulk, np.full(100, bulk.max() + 30 * np.ptp(bulk))]
    fixed = {"n": 20} if truth.dist.name == "binom" else None
    result = sf.fit(x, truth.dist, method=method, fixed=fixed)
    assert np.abs(result.dist.cdf(bulk) - truth.cdf(bulk)).max() < 0.03
    assert result.outliers[2000:].all()
    assert result.outliers[:2000].mean() < 0.02


@pytest.mark.parametrize(
    ("dist", "params"),
    [
        (stats.t, {"df": 1.5, "loc": 3.0, "scale": 2.0}),
        (stats.gamma, {"a": 0.3, "scale": 1e-4}),
        (stats.beta, {"a": 400.0, "b": 3.0}),
        (stats.genextreme, {"c": 0.3, "loc": 0.0, "scale": 1.0}),
        (stats.genhyperbolic, {"p": 0.5, "a": 1.5, "b": -0.5, "loc": 0.0, "scale": 1.0}),
    ],
)
def test_numeric_quantiles_have_scipys_tail_probabilities(dist, params):
    family, theta = member(dist, **params)
    p, natural = np.array([1e-6, 0.01, 0.5, 0.9]), family.support.from_working
    low, high = family.ppf(p, theta), family.isf(p, theta)
    assert dist.cdf(natural(low), **params) == pytest.approx(p, rel=1e-5)
    assert dist.sf(natural(high), **params) == pytest.approx(p, rel=1e-5)
    assert family.sf(high, theta) == pytest.approx(p, rel=1e-8)


@pytest.mark.parametrize(("mu", "tolerance"), [(0.4, 1e-12), (70.0, 1e-12), (1e6, 1e-3)])
def test_numeric_sums_match_the_poisson(mu, tolerance):
    family, theta = member(stats.poisson, mu=mu)
    p = np.array([0.001, 0.3, 0.5, 0.999])
    points = stats.poisson.ppf(p, mu)
    assert family.cdf(points, theta) == pytest.approx(stats.poisson.cdf(points, mu), abs=tolerance)
    assert family.ppf(p, theta) == pytest.approx(points, rel=tolerance / 10)


def test_the_ends_of_a_uniform_are_the_extreme_values():
    x = G(4).uniform(2, 5, 300)
    result = sf.fit(x, "uniform", method=MLE)
    assert result.dist.support() == pytest.approx((x.min(), x.max()), abs=1e-5)
    assert np.isfinite(result.dist.logpdf(x)).all()


def test_a_row_at_or_just_past_a_fitted_end_is_within_the_fences():
    family, theta = member(stats.uniform, loc=2.0, scale=3.0)
    low, high = family.fences(np.array([1e-3]), theta)
    assert 1.9 < low[0] < 2 and 5 < high[0] < 5.1


@pytest.mark.parametrize(("offset", "unit"), [(1e9, 0.01), (0, 1e100), (0, 1e-100)])
def test_units_and_offsets_do_not_matter(offset, unit):
    x = G(5).standard_t(4, 400)
    plain, moved = (sf.fit(v, stats.t, method=sf.MLq(0.8)).params for v in (x, offset + unit * x))
    assert moved["df"] == pytest.approx(plain["df"], rel=1e-3)
    assert moved["scale"] / unit == pytest.approx(plain["scale"], rel=1e-3)


def test_the_location_of_a_half_line_is_zero_given_or_fitted():
    x = stats.fisk(4, scale=2).rvs(2000, random_state=6)
    plain, given = sf.fit(x, "fisk"), sf.fit(x + 50, "fisk", fixed={"loc": 50})
    assert plain.dist.support()[0] == 0
    assert given.params["c"] == pytest.approx(plain.params["c"], rel=1e-5)
    fitted = sf.fit(x + 50, "fisk", shift=True)
    assert abs(fitted.params["loc"] - 50) < 3 * fitted.se["loc"] < 0.5


def test_a_shifted_built_in_family_matches_scipys_likelihood_fit():
    x = 100 + G(7).lognormal(1, 0.5, 500)
    result = sf.fit(x, "lognormal", shift=True, method=MLE)
    theirs = stats.lognorm(*stats.lognorm.fit(x))
    assert result.params["threshold"] == pytest.approx(theirs.support()[0], abs=1e-3)
    assert result.dist.cdf(x) == pytest.approx(theirs.cdf(x), abs=1e-4)


@pytest.mark.parametrize("method", [None, MLE, sf.Hellinger()])
def test_a_family_that_runs_to_its_limit_says_so(method):
    x = 150 - G(6).gamma(40, 1.5, 1000)
    with pytest.warns(sf.FitWarning, match="tends to a normal"):
        fit = sf.fit(x, "lognormal", shift=True, method=method)
    assert fit.status == "at a limit"
    assert fit.dist.cdf(x) == pytest.approx(stats.norm.cdf(x, x.mean(), x.std()), abs=0.02)


def test_a_scipy_family_that_runs_to_a_normal_has_no_fit():
    with pytest.raises(sf.FitError, match="tends to a normal"):
        sf.fit(150 - G(6).gamma(40, 1.5, 1000), stats.lognorm, shift=True, method=MLE)


def test_remarks_name_a_spike_a_vague_shape_and_a_misfit():
    def remarks(truth, error, **params):
        family, theta = member(stats.gamma, True, loc=0.0, scale=1.0, **params)
        quantiles = truth.ppf(PROBABILITIES.clip(1e-3, 1 - 1e-3))
        return " ".join(family.remarks(theta, np.full(3, error), quantiles, 2000))

    assert remarks(stats.gamma(3), 0.1, a=3.0) == ""
    assert "unbounded" in remarks(stats.gamma(0.5), 0.1, a=0.5)
    assert "do not determine a" in remarks(stats.gamma(3), 5.0, a=3.0)
    assert "far from the data" in remarks(stats.gamma(3.6), 0.1, a=3.0)


@pytest.mark.parametrize(
    ("family", "shift", "words"),
    [
        ("normal", True, "begins at 0"),
        (stats.norm, True, "always fitted"),
        (stats.zipf, True, "whole numbers"),
        ("levy_stable", False, "one value at a time"),
        ("vonmises", False, "diverges"),
        (stats.binom, False, "must be whole"),
        (stats.randint(1, 9), False, "nothing is left"),
        (stats.beta, False, "shift=True"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(family, shift, words):
    with pytest.raises(ValueError, match=words):
        sf.fit([2.0, 3.0, 5.0, 4.0, 8.0], family, shift=shift)


def test_a_frozen_distribution_is_a_start_and_not_an_answer():
    x = stats.nakagami(2, scale=7).rvs(300, random_state=8)
    assert sf.fit(x, stats.nakagami(40, scale=0.1)).params == pytest.approx(
        sf.fit(x, stats.nakagami).params, rel=1e-4
    )


def test_a_subclass_with_only_a_density_can_be_fitted():
    class Maxwell(stats.rv_continuous):
        def _pdf(self, x):
            return np.sqrt(2 / np.pi) * x * x * np.exp(-x * x / 2)

    x = stats.maxwell(scale=3).rvs(200, random_state=9)
    result = sf.fit(x, Maxwell(a=0, name="speed"), method=MLE)
    assert result.params["scale"] == pytest.approx(np.sqrt(np.mean(x * x) / 3), rel=1e-6)


def test_fits_are_deterministic_picklable_and_the_same_in_a_batch():
    samples = stats.nakagami(2).rvs((3, 150), random_state=10)
    singles = [sf.fit(x, "nakagami") for x in samples]
    assert sf.fit(samples[0][::-1], "nakagami").params == singles[0].params
    restored = pickle.loads(pickle.dumps(singles[0]))
    assert restored.quantile(0.9) == singles[0].quantile(0.9)
    many = sf.fit_many(samples, "nakagami")
    assert many.params["nu"] == pytest.approx([one.params["nu"] for one in singles], rel=1e-6)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("gengamma", (4.4, 3.1)),
        ("gengamma", (0.5, -2)),
        ("geninvgauss", (2.3, 1.5)),
        ("geninvgauss", (-0.5, 20)),
        ("nct", (14, 0.24)),
        ("nct", (0.7, -3)),
        ("nct", (300, 20)),
        ("ncf", (27, 27, 0.4)),
        ("ncf", (1, 3, 12)),
        ("ncf", (4, 50, 3000)),
        ("ncf", (2, 8, 90)),
        *(("tukeylambda", (lam,)) for lam in (-1.5, -0.2, 0, 0.14, 0.9, 1, 1.2, 3.13, 8)),
    ],
)
def test_our_own_formulas_match_scipys(name, shapes):
    truth = getattr(stats, name)(*shapes)
    z = truth.ppf([1e-4, 0.1, 0.5, 0.9, 0.9999])
    ours = FORMULAS[name](z, *np.array(shapes, dtype=float))
    with np.errstate(divide="ignore"):  # older SciPy divides by Tukey's lambda
        theirs = truth.logpdf(z)
    assert ours == pytest.approx(theirs, abs=1e-6)


def test_a_shape_that_runs_away_is_named():
    with pytest.raises(sf.FitError, match="n runs to infinity"):
        sf.fit(G(1).binomial(10, 0.5, 500), stats.nbinom)


def test_scipys_internals_mean_what_we_take_them_for():
    z, shapes = np.array([0.0, 1.0, 2.0]), np.array([[-0.25]])
    assert scipy_internals.log_density(stats.genpareto)(z, *shapes) == pytest.approx(
        stats.genpareto.logpdf(z, -0.25)
    )
    assert scipy_internals.log_density(stats.poisson)(z, 2.0) == pytest.approx(
        stats.poisson.logpmf(z, 2.0)
    )
    assert np.hstack(scipy_internals.support(stats.genpareto, shapes)).tolist() == [0, 4]
    assert scipy_internals.allows(stats.gamma, np.array([[-1, 1]])).tolist() == [False, True]
    domains = scipy_internals.shape_domains(stats.binom)
    assert domains == {"n": (0, np.inf, True), "p": (0, 1, False)}
    assert scipy_internals.shape_domains(stats.rv_continuous()) is None


@pytest.mark.parametrize("name", ["geninvgauss", "gengamma", "erlang", "ncx2", "invgauss", "beta"])
def test_wild_trial_shapes_bring_no_warning(name):
    family = resolve_family(getattr(stats, name))
    shapes = np.exp(G(0).uniform(-12, 12, (len(family.shape_names), 200)))
    assert (family.law.log_density(G(1).uniform(0, 1, 200), shapes) < np.inf).all()
