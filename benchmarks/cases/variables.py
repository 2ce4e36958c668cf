"""Cases of one variable."""

import functools
import math
import tempfile
from pathlib import Path

import lifelines
import lqrt
import numpy as np
import scenarios
from scipy import optimize, stats
from sklearn.mixture import GaussianMixture
from statsmodels.robust.scale import Huber

import steadyfit as sf
from cases.case import SIZES, Case, Peer, in_r

KINDS = ("clean", "dirty", "tied", "sorted")
LOOPED = 5  # A loop over groups is timed on this many, and scaled up.
FLEXIBLE = {
    "sinh_arcsinh": stats.johnsonsu(-1, 2),
    "generalised_gamma": stats.gengamma(2, 1.5),
    "pearson_iii": stats.pearson3(1),
    "von_mises": stats.vonmises(4),
}
ROBUST = {
    "normal": (
        in_r("MASS::hubers(x)", robust=True),
        Peer("`Huber`", lambda x: Huber(maxiter=200)(x), True),
    ),
    "gamma": (in_r("robust::gammaRob(x)", robust=True, up_to=1000),),
    "lognormal": (in_r("robust::lognormRob(x)", robust=True, up_to=1000),),
    "weibull": (in_r("robust::weibullRob(x)", robust=True, up_to=1000),),
    "poisson": (in_r("robustbase::glmrob(x ~ 1, poisson)", robust=True),),
    "binomial": (in_r("robustbase::glmrob(cbind(x, 90 - x) ~ 1, binomial)", robust=True),),
    "exponential": (in_r("robustbase::glmrob(x ~ 1, Gamma)", robust=True, up_to=1000),),
}


def column(family, n, kind, rng):
    """All but clean data have 4% junk near normal score 10. Tied ones keep about two digits."""
    truth = FLEXIBLE.get(family) or scenarios.truth(family)
    x = truth.rvs(n, random_state=rng).astype(float)
    if kind != "clean":
        scores = rng.normal(4 if family == "von_mises" else 10, 1, 100)
        junk = scenarios.at_normal_score(truth, scores)
        x[::25] = np.resize(junk[np.isfinite(junk)], len(x[::25]))
    if kind == "tied" and not hasattr(truth, "pmf"):
        step = 10 ** math.floor(math.log10((truth.ppf(0.75) - truth.ppf(0.25)) / 4))
        x = (np.floor(x / step) + 0.5) * step
    return {"x": np.sort(x) if kind == "sorted" else x}


normal, gamma, weibull = (functools.partial(column, f) for f in ("normal", "gamma", "weibull"))


def scipy_fit(family, x, **_):
    """SciPy's own fit, or for counts, which have none, its likelihood under Nelder and Mead."""
    truth = FLEXIBLE.get(family) or scenarios.truth(family)
    if hasattr(truth, "pmf"):
        start, make = scenarios.FAMILIES[family]
        held = start[: family in scenarios.FIXED]
        return optimize.minimize(
            lambda free: -make(*held, *free).logpmf(x).sum(),
            start[len(held) :],
            method="Nelder-Mead",
        )
    low, high = truth.support()
    return truth.dist.fit(
        x, **{"floc": 0} if low >= 0 else {}, **{"fscale": 1} if high == 1 else {}
    )


def scipys(call, up_to=10**5):
    """Return the peer for one of SciPy's fits, or for a family's name."""
    call = functools.partial(scipy_fit, call) if isinstance(call, str) else call
    return (Peer("SciPy's fit", call, False, up_to),)


def fit(family, **options):
    return lambda x, **more: sf.fit(x, family, **options, **more)


def families():
    for family in (*scenarios.FAMILIES, *FLEXIBLE):
        make, fixed = functools.partial(column, family), scenarios.FIXED.get(family)
        peers = ROBUST.get(family, ()) + scipys(family, 1000 if family in FLEXIBLE else 10**5)
        yield Case(family, make, fit(family, fixed=fixed), peers, (*SIZES, 10**6), KINDS)
        if family not in FLEXIBLE:
            ours = fit(family, fixed=fixed, method=sf.Hellinger())
            yield Case(f"{family}, Hellinger", make, ours, peers, SIZES[:2], ("tied", "dirty"))
    peer = scipys(lambda x: stats.pearson3.fit(np.log(x)), 1000)
    yield Case("log_pearson_iii", gamma, fit("log_pearson_iii"), peer)
    peer = scipys(lambda x: stats.burr12.fit(x, floc=0), 1000)
    yield Case("SciPy's burr12", weibull, fit(stats.burr12), peer)
    if hasattr(stats, "Normal"):
        yield Case("SciPy's Normal", normal, fit(stats.Normal), ROBUST["normal"])
    continuous = [name for name in scenarios.FAMILIES if not hasattr(scenarios.truth(name), "pmf")]
    each = [name for name in continuous if name not in ("beta", "pareto")]
    peer = Peer(
        f"SciPy's fits of {len(each)}", lambda x: [scipy_fit(f, x) for f in each], False, 1000
    )
    yield Case("compare", gamma, sf.compare, (peer,), kinds=("tied", "dirty"))
    yield Case("no family named", gamma, sf.fit, (peer,), kinds=("tied", "dirty"))


def lives(n, kind, rng):
    x, stop = weibull(n, kind, rng)["x"], 4.5 * rng.weibull(1.5, n)
    t = np.minimum(x, stop)
    return {"t": t, "failed": x <= stop, "entry": np.minimum(t, 3) * rng.uniform(0, 0.5, n)}


def intervals(n, kind, rng):
    x = weibull(n, kind, rng)["x"]
    return {"low": x * rng.uniform(0.7, 1, n), "high": x * rng.uniform(1, 1.3, n)}


def records():
    """The ways in which a value may have been recorded, and a fit's options."""
    peers = ROBUST["weibull"] + scipys("weibull")
    yield Case("fixed q", weibull, fit("weibull", method=sf.MLq(0.8)), peers)
    yield Case("tail held to be junk", weibull, fit("weibull", method=sf.MLq(tail="junk")), peers)
    yield Case("truncated", weibull, fit("weibull", truncated=(0.001, None)), peers)
    yield Case("resolution", weibull, fit("weibull", resolution=0.1), peers)
    yield Case("shift", weibull, fit("weibull", shift=True), scipys(free_weibull, 1000))
    for option in ("weights", "counts"):

        def make(n, kind, rng, option=option):
            return weibull(n, kind, rng) | {option: rng.integers(1, 9, n)}

        yield Case(option, make, fit("weibull"), scipys("weibull"))
    peer = in_r("evd::fpot(x, 3)", robust=False)
    yield Case("peaks over a threshold", weibull, fit(None, threshold=3), (peer,), SIZES[1:])
    yield Case(
        "censored",
        lives,
        lambda t, failed, entry: sf.fit(sf.Intervals.right_censored(t, ~failed), "weibull"),
        (in_r("survival::survreg(survival::Surv(t, failed) ~ 1)", robust=False),),
    )
    yield Case(
        "entry times",
        lives,
        lambda t, failed, entry: sf.fit(
            sf.Intervals.right_censored(t, ~failed), "weibull", truncated=(entry, None)
        ),
        (
            Peer(
                "lifelines",
                lambda t, failed, entry: lifelines.WeibullFitter().fit(t, failed, entry=entry),
                False,
                1000,
            ),
        ),
    )
    yield Case(
        "intervals",
        intervals,
        lambda low, high: sf.fit(sf.Intervals(low, high), "weibull"),
        (in_r("survival::survreg(survival::Surv(low, high, type='interval2') ~ 1)", robust=False),),
    )


def free_weibull(x):
    return stats.weibull_min.fit(x)


def looped(name, call, robust, size):
    def few(x, by):
        return [call(x=x[by == group]) for group in range(LOOPED)]

    return Peer(f"a loop of {name}", few, robust, parts=lambda n: n / size / LOOPED)


def in_groups(make, size):
    def grouped(n, kind, rng):
        # The first groups, on which loops are timed, come first.
        return make(n, kind, rng) | {"by": np.arange(n) // size}

    return grouped


def many(family, **options):
    return lambda x, by: sf.fit_many(x, family, by=by, **options)


def groups():
    sizes = (900, 90_000, 900_000)
    huber = looped("`Huber`", ROBUST["normal"][1].call, True, 30)
    yield Case("normal, groups of 30", in_groups(normal, 30), many("normal"), (huber,), sizes)
    for family in ("weibull", "gamma", "student_t", "gev", "negative_binomial"):
        peer = looped("SciPy's fit", functools.partial(scipy_fit, family), False, 30)
        make = in_groups(functools.partial(column, family), 30)
        yield Case(f"{family}, groups of 30", make, many(family), (peer,), sizes[:2])
    peer = looped("`GaussianMixture`", lambda x: by_bic(x[:, None], 3), False, 300)
    ours = many(sf.Mixture("normal"))
    yield Case("mixtures, groups of 300", in_groups(modes, 300), ours, (peer,), (1500, 90_000))


def use():
    """What is done with a fit. Each time includes the fit itself."""

    def reloaded(found):
        with tempfile.TemporaryDirectory() as folder:
            found.save(Path(folder, "fit.json"))
            return sf.load(Path(folder, "fit.json"))

    for name, then in {
        "flags, junk and printing": lambda f, x: (repr(f), f.outliers, f.junk),
        "quantile and return level": lambda f, x: (f.quantile(0.99), f.return_level(100)),
        "mean and tail mean": lambda f, x: (f.mean(), f.tail_mean(0.99)),
        "tolerance and capability": lambda f, x: (f.tolerance_interval(), f.capability(upper=20)),
        "save, load and judge": lambda f, x: reloaded(f).is_outlier(x),
    }.items():
        peers = ROBUST["weibull"] + scipys("weibull")
        yield Case(name, weibull, lambda x, then=then: then(sf.fit(x, "weibull"), x), peers)
    peer = Peer("SciPy's fits", scipys("gamma")[0].call, False, parts=lambda n: 1000)
    yield Case("bootstrap", gamma, lambda x: sf.fit(x, "gamma").bootstrap(), (peer,), SIZES[:2])
    yield Case("test of fit", gamma, lambda x: sf.fit(x, "gamma").goodness_of_fit(), (), SIZES[:2])
    yield Case("report", gamma, lambda x: sf.fit(x, "gamma").report(), (), (1000,))
    peers = (
        Peer("lqrt", lambda x: lqrt.lqrtest_ind(x[::2], x[1::2]), True, 1000),
        Peer("Yuen's test", lambda x: stats.ttest_ind(x[::2], x[1::2], trim=0.2), True),
    )
    yield Case("location test", normal, lambda x: sf.location_test(x[::2], x[1::2]), peers)


def modes(n, kind, rng):
    x = rng.gamma(20, rng.choice([1.0, 3.0], n, p=[0.6, 0.4]))
    x[::25] = rng.uniform(200, 900, len(x[::25]))
    return {"x": x.round() if kind == "tied" else x}


def by_bic(x, most=5):
    fits = (GaussianMixture(count, random_state=0).fit(x) for count in range(1, most + 1))
    return min(fits, key=lambda found: found.bic(x))


def mclust(counts):
    """Mclust is robust if it is given a component of noise, and the rows to start that from."""
    noise = "rowSums(abs(scale(x))) > quantile(rowSums(abs(scale(x))), 0.95)"
    model = "if (NCOL(x) > 1) 'VVV' else 'V'"
    call = (
        f"mclust::Mclust(x, {counts}, {model}, initialization=list(noise={noise}), verbose=FALSE)"
    )
    return Peer("`Mclust` with noise", call, True, 1000)


def mixtures():
    sizes, kinds = (60, *SIZES[1:]), ("tied", "dirty")
    plain = Peer("`GaussianMixture`", lambda x: by_bic(x[:, None]), False)
    for family in ("normal", "gamma", "weibull", "student_t"):
        ours = fit(sf.Mixture(family))
        yield Case(f"{family} mixture", modes, ours, (mclust("1:5"), plain), sizes, kinds)
    for asked in (sf.Mixture("normal", 2), sf.Mixture(["weibull", "lognormal"])):
        name = " + ".join(family.name for family in asked.families)
        yield Case(f"two components, {name}", modes, fit(asked), (mclust(2),), sizes, kinds)
    yield Case("poisson mixture", modes, fit(sf.Mixture("poisson")), (), sizes, ("tied",))
    for family, peers in {
        "poisson": (in_r("pscl::zeroinfl(x ~ 1)", robust=False, up_to=1000),),
        "negative_binomial": (
            in_r("pscl::zeroinfl(x ~ 1, dist='negbin')", robust=False, up_to=1000),
        ),
        "gamma": scipys(lambda x: scipy_fit("gamma", x[x > 0])),
    }.items():

        def make(n, kind, rng, family=family):
            return {"x": column(family, n, kind, rng)["x"] * (rng.random(n) < 0.7)}

        yield Case(f"inflated {family}", make, fit(sf.Inflated(family)), peers, sizes)
    for name, asked in {
        "censored, some never fail": sf.Inflated("weibull", np.inf),
        "censored weibull mixture": sf.Mixture("weibull"),
    }.items():

        def ours(t, failed, entry, asked=asked):
            return sf.fit(sf.Intervals.right_censored(t, ~failed), asked)

        yield Case(name, lives, ours, (), sizes)
    yield Case(
        "mixture, 100 resamples",
        modes,
        lambda x: sf.fit(x, sf.Mixture("normal", 2)).bootstrap(100),
        sizes=(1000,),
    )
