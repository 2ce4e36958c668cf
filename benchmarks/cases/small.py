"""Small inputs, and corners in which a fit has much to do for its size."""

import functools

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy import stats

import steadyfit as sf
from cases import tables, variables
from cases.case import Case, Peer
from cases.variables import fit, scipys


def cases():
    for name, family in (
        ("normal", "normal"),
        ("poisson", "poisson"),
        ("binary", "binomial"),
        ("negative binomial", "negative_binomial"),
    ):
        make, peer = functools.partial(tables.design, name, width=4), tables.PEERS[name][:1]
        ours = tables.regress(family)
        yield Case(f"{name} regression, 4 predictors", make, ours, peer, (100, 1000), samples=5)
    weibull, plain = variables.weibull, scipys("weibull")
    yield Case("Weibull", weibull, fit("weibull"), plain, (100,), samples=20)

    def shifted(n, kind, rng):
        return {"x": 10 + weibull(n, kind, rng)["x"]}

    ours, plain = fit("weibull", shift=True), scipys(variables.free_weibull)
    yield Case("three-parameter Weibull", shifted, ours, plain, (200,), samples=5)

    def groups(n, kind, rng):
        x = variables.normal(n, kind, rng)["x"].reshape(-1, 50)
        return {"x": x, "rounded": 2 * np.round(x / 2)}

    yield Case(
        "groups of 50, rounded to their sd",
        groups,
        lambda x, rounded: sf.fit_many(rounded, "normal"),
        (Peer("our own, unrounded", lambda x, rounded: sf.fit_many(x, "normal"), True),),
        (50_000,),
    )

    def levels(n, kind, rng):
        y, x = tables.linear(n, kind, rng, 2).values()
        g = rng.integers(500, size=n)
        return {"rows": pd.DataFrame({"y": y + rng.normal(size=500)[g], "x": x[:, 0], "g": g})}

    yield Case(
        "regression on 500 levels",
        levels,
        lambda rows: sf.regress("y ~ x + C(g)", rows),
        (Peer("statsmodels' `ols`", lambda rows: smf.ols("y ~ x + C(g)", rows).fit().bse, False),),
        (10_000,),
    )
    plain = scipys(lambda x: stats.norm.fit(x), 10**7)
    yield Case("normal", variables.normal, fit("normal"), plain, (10**7,))
    yield Case(
        "four-parameter beta",
        lambda n, kind, rng: {"x": 5 + 10 * rng.beta(2, 3, n)},
        fit(stats.beta, shift=True),
        scipys(lambda x: stats.beta.fit(x)),
        (12,),
    )
    yield Case(
        "ranking of intervals",
        variables.intervals,
        lambda low, high: sf.compare(sf.Intervals(low, high)),
        sizes=(90_000,),
    )
