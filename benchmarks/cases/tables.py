"""Cases of several columns: regressions, curves and multivariate fits."""

import functools

import curves
import mixtures
import numpy as np
import pandas as pd
import regression
import regression_families
import statsmodels.api as sm
from scipy import optimize
from sklearn.covariance import EllipticEnvelope, MinCovDet
from sklearn.linear_model import HuberRegressor, LogisticRegression
from sklearn.mixture import GaussianMixture

import steadyfit as sf
from cases.case import SIZES, Case, Peer, in_r
from cases.variables import LOOPED, by_bic, fit, mclust
from steadyfit import sklearn as ours

# Huber's estimate resists a wild response, though not a wild predictor.
ONLY_IN_Y = ", robust in y alone"
RLM = Peer(f"`RLM`{ONLY_IN_Y}", lambda y, x, **_: sm.RLM(y, sm.add_constant(x)).fit().bse, True)
LMROB = in_r("robustbase::lmrob(y ~ x)", robust=True, up_to=1000)
LINEAR = (LMROB, Peer(f"`rlm`{ONLY_IN_Y}", "MASS::rlm(y ~ x, maxit=100)", True), RLM)
PEERS = {
    "normal": LINEAR,
    "poisson": (in_r("robustbase::glmrob(y ~ x, poisson)", robust=True),),
    "gamma": (in_r("robustbase::glmrob(y ~ x, Gamma('log'))", robust=True, up_to=1000),),
    "exponential": (in_r("robustbase::glmrob(y ~ x, Gamma('log'))", robust=True, up_to=1000),),
    "negative binomial": (in_r("MASS::glm.nb(y ~ x)", robust=False, up_to=1000),),
    "binomial, 10 trials": (
        in_r("robustbase::glmrob(cbind(y, 10 - y) ~ x, binomial)", robust=True),
    ),
    "binary": (in_r("robustbase::glmrob(y ~ x, binomial)", robust=True),),
}


def design(name, n, kind, rng, width=None):
    """2.5% of the responses are wild, and as many rows of predictors."""
    width = width or (2 if n < 100 else 10)
    beta, share = np.r_[1.0, np.tile([0.2, -0.2], width // 2)], 0.025 * (kind != "clean")
    x, y, _ = regression.draw(name, n, beta, share, share, rng)
    order = rng.permutation(n)
    return {"y": y[order], "x": x[order]}


linear = functools.partial(design, "normal")


def regress(family, **options):
    return lambda y, x, **more: sf.regress(y, x, family, **options, **more)


def regressions():
    for name, (family, options, *_) in regression.MODELS.items():
        make = functools.partial(design, name)
        yield Case(f"{name} regression", make, regress(family, **options), PEERS[name])

    def with_trials(n, kind, rng):
        rows, more = design("binomial, 10 trials", n, kind, rng), rng.integers(0, 5, n)
        return rows | {"y": rows["y"] * (1 + more), "trials": regression.TRIALS * (1 + more)}

    peer = in_r("robustbase::glmrob(cbind(y, trials - y) ~ x, binomial)", robust=True)
    yield Case("regression, trials that vary", with_trials, regress("binomial"), (peer,))
    binary, probit = functools.partial(design, "binary"), regress("binomial", link="probit")
    peer = in_r("robustbase::glmrob(y ~ x, binomial('probit'))", robust=True)
    yield Case("probit regression", binary, probit, (peer,))
    for option in ("weights", "cluster"):

        def make(n, kind, rng, option=option):
            return linear(n, kind, rng) | {option: rng.integers(1, 21, n)}

        yield Case(f"regression, {option}", make, regress("normal"), LINEAR)
    yield Case(
        "regression, 100 resamples",
        linear,
        lambda y, x: sf.regress(y, x).bootstrap(100),
        (LINEAR[1]._replace(parts=lambda n: 100),),
        SIZES[:2],
    )


def by_formula(formula, family="normal", then=None, **options):
    def call(**columns):
        found = sf.regress(formula, pd.DataFrame(columns), family, **options)
        return found if then is None else then(found, columns)

    return call


def formulas():
    sizes, lives = (
        (60, *SIZES[1:]),
        "survival::survreg(survival::Surv(y, event) ~ a + b, dist='{}')",
    )
    calls = {name: lives.format(name) for name in ("weibull", "lognormal", "loglogistic")} | {
        "student_t": "survival::survreg(survival::Surv(y) ~ a + b, dist='t')",
        "gumbel": "evd::fgev(y, nsloc=data.frame(a, b), shape=0, std.err=FALSE)",
        "gev": "evd::fgev(y, nsloc=data.frame(a, b), std.err=FALSE)",
        "inflated poisson": "pscl::zeroinfl(y ~ a + b | 1)",
    }
    for name in regression_families.MODELS:

        def make(n, kind, rng, name=name):
            return regression_families.draw(name, 1e-3 if name == "beta" else 60.0, rng, n)

        up_to = 10**5 if "survreg" in calls.get(name, "") else 1000
        peers = (
            (in_r(calls[name], robust=name == "student_t", up_to=up_to),) if name in calls else ()
        )
        formula = regression_families.formula(name)
        yield Case(f"{formula}, {name}", make, by_formula(formula, name), peers, sizes)

    def rows(n, kind, rng):
        y, x = linear(n, kind, rng, 2).values()
        return {"y": y, "a": x[:, 0], "b": x[:, 1], "g": rng.integers(5, size=n)}

    def tested(found, columns):
        return found.wald_test(), found.r2, sf.anova(by_formula("y ~ a")(**columns), found)

    def predicted(found, columns):
        return found.predict(columns, interval="prediction"), repr(found)

    for name, call, terms in (
        ("formula with a factor", by_formula("y ~ a * C(g) + b"), "a * factor(g) + b"),
        ("formula with a spline", by_formula("y ~ ns(a, df=4) + b"), "splines::ns(a, 4) + b"),
        ("formula for the dispersion", by_formula("y ~ a + b", dispersion="~ a"), "a + b"),
        ("formula, tests and anova", by_formula("y ~ a + b", then=tested), "a + b"),
        ("formula, predictions and printing", by_formula("y ~ a + b", then=predicted), "a + b"),
    ):
        peers = (p._replace(call=p.call.replace("~ x", f"~ {terms}")) for p in LINEAR[:2])
        yield Case(name, rows, call, tuple(peers), sizes)


def curve(n, kind, rng):
    x, y, _ = curves.sample(rng, n, 0.1 * n * (kind != "clean"))
    return {"x": x, "y": y}


def soft_l1(x, y):
    robust = {"method": "trf", "loss": "soft_l1", "f_scale": 3.0}
    return optimize.curve_fit(curves.logistic, x, y, curves.START, **robust)


def curve_fits():
    formula = "y ~ b + (t - b) / (1 + exp(s * (m - x)))"
    nlrob = f"robustbase::nlrob({formula}, data.frame(x, y), c(b=5, t=80, m=4, s=0.7))"
    peers = (Peer("`soft_l1`", soft_l1, True), in_r(nlrob, robust=True, up_to=1000))

    def own(x, y, **options):
        return sf.curve_fit(curves.logistic, x, y, curves.START, **options)

    def counts(n, kind, rng):
        rows = curve(n, kind, rng)
        return rows | {"y": rng.poisson(rows["y"].clip(1))}

    def wrong_shape(n, kind, rng):
        rows = curve(n, kind, rng)
        return rows | {"y": rows["y"] + 15 * np.sin(2 * rows["x"])}

    yield Case("curve, clean", curve, own, peers, kinds=("clean",), samples=10)
    yield Case("curve", curve, own, peers, (*SIZES, 10**6), samples=10)
    yield Case(
        "curve by name", curve, lambda x, y: sf.curve_fit("logistic", x, y), peers, samples=5
    )
    yield Case(
        "curve of counts", counts, functools.partial(own, family="poisson"), peers, samples=5
    )
    yield Case(
        "curve with bounds", curve, functools.partial(own, bounds=(0, 200)), peers, samples=5
    )
    yield Case("curve of the wrong shape", wrong_shape, own, peers[:1], samples=3)

    def grouped(n, kind, rng):
        parts = [curve(30, kind, rng) for _ in range(n // 30)]
        return {key: np.concatenate([part[key] for part in parts]) for key in "xy"}

    def few(x, y):
        return [soft_l1(x[30 * k : 30 * k + 30], y[30 * k : 30 * k + 30]) for k in range(LOOPED)]

    yield Case(
        "curves, groups of 30",
        grouped,
        lambda x, y: own(x, y, by=np.arange(len(x)) // 30),
        (Peer("a loop of `soft_l1`", few, True, parts=lambda n: n / 30 / LOOPED),),
        (6000,),
    )
    peer = peers[0]._replace(parts=lambda n: 100)
    yield Case("curve, 100 resamples", curve, lambda x, y: own(x, y).bootstrap(100), (peer,), (30,))


def cloud(width, n, kind, rng):
    x = rng.normal(size=(n, width)) @ (np.eye(width) + 0.3)
    x[::20] += 8 * rng.choice([-1, 1], width)
    return {"x": x}


def clusters(width, n, kind, rng):
    return {"x": mixtures.spoiled(rng, mixtures.separated(rng, n, width)[0], "uniform")[0]}


def multivariate():
    joint = "multivariate_normal"
    peers = (
        in_r("robustbase::covMcd(x)", robust=True),
        in_r("robustbase::covOGK(x, sigmamu=robustbase::scaleTau2)", robust=True, up_to=1000),
    )
    for width, sizes in ((2, SIZES), (10, (60, *SIZES[1:], 10**6)), (50, (1000, 90_000))):
        some = tuple(p._replace(up_to=1000) for p in peers) if width > 10 else peers
        yield Case(
            f"covariance of {width}", functools.partial(cloud, width), fit(joint), some, sizes
        )
    hellinger = fit(joint, method=sf.Hellinger())
    yield Case("covariance of 3, Hellinger", functools.partial(cloud, 3), hellinger, peers)
    peers = (mclust("1:5"), Peer("`GaussianMixture`", by_bic, False, 1000))
    for width, sizes in ((2, (60, *SIZES[1:])), (5, SIZES[1:]), (30, (3000, 90_000))):
        make = functools.partial(clusters, width)
        yield Case(f"mixture in {width} columns", make, fit(sf.Mixture(joint)), peers, sizes)


def estimators():
    def fitting(estimator):
        return lambda x, y=None: estimator.fit(x, y)

    table, binary = functools.partial(cloud, 10), functools.partial(design, "binary")
    three = functools.partial(clusters, 5)
    for estimator, make, peer, robust, up_to in (
        (ours.MLqRegressor(), linear, HuberRegressor(), True, 10**5),
        (ours.MLqClassifier(), binary, LogisticRegression(), False, 10**5),
        (ours.MLqCovariance(), table, MinCovDet(random_state=0), True, 1000),
        (ours.MLqOutlierDetector(), table, EllipticEnvelope(random_state=0), True, 1000),
        (ours.MLqGaussianMixture(3), three, GaussianMixture(3, random_state=0), False, 10**5),
    ):
        label = f"`{type(peer).__name__}`" + ONLY_IN_Y * isinstance(peer, HuberRegressor)
        rival = Peer(label, fitting(peer), robust, up_to)
        name = f"`{type(estimator).__name__}`"
        yield Case(name, make, fitting(estimator), (rival,), (100, *SIZES[1:]))
