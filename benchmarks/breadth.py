"""Every family, method and interface at four sizes, on clean, dirty, tied and sorted data.

python benchmarks/breadth.py [WORD ...]

Only the rows whose names hold one of the words are run. A cell is the worst time over the four
kinds of data, and in brackets the least factor by which steadyfit beats the row's peer.
"""

import functools
import math
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import regression
import scenarios
import statsmodels.api as sm
from scipy import optimize, special, stats
from sklearn.covariance import MinCovDet
from sklearn.linear_model import HuberRegressor
from timing import duration, seconds

import steadyfit as sf
from steadyfit.sklearn import MLqCovariance, MLqRegressor

SIZES = (30, 10**3, 10**5, 10**7)
KINDS = ("clean", "dirty", "tied", "sorted")
# A peer that is not timed at a size leaves no bracket there.
PEER_UP_TO = 10**5
rng = np.random.default_rng(0)
scratch = tempfile.TemporaryDirectory()


class Row(NamedTuple):
    name: str
    make: object  # maps a size and a kind to the arguments of both calls
    ours: object
    peer_name: str
    peer: object
    sizes: tuple = SIZES
    peer_up_to: int = PEER_UP_TO


@functools.lru_cache(maxsize=4)
def pool(family, n):
    return scenarios.truth(family).rvs(n, random_state=rng).astype(float)


def column(family, n, kind):
    """Dirty data have 4% junk at normal score 10. Tied ones are rounded to a tenth of the IQR."""
    truth, x = scenarios.truth(family), pool(family, n).copy()
    if kind != "clean":
        junk = scenarios.at_normal_score(truth, rng.normal(10, 1, 100))
        x[::25] = np.resize(junk, len(x[::25]))
    if kind == "tied" and not hasattr(truth, "pmf"):
        step = 10 ** math.floor(math.log10((truth.ppf(0.75) - truth.ppf(0.25)) / 4))
        x = (np.floor(x / step) + 0.5) * step
    return (np.sort(x) if kind == "sorted" else x,)


def fixed_of(family):
    return {"n": scenarios.FAMILIES[family][0][0]} if family == "binomial" else None


def scipy_fit(family, x):
    """SciPy's own fit, or for counts, which have none, its likelihood under Nelder and Mead."""
    truth = scenarios.truth(family)
    if hasattr(truth, "pmf"):
        start, make = np.array(scenarios.FAMILIES[family][0]), scenarios.FAMILIES[family][1]
        held = start[:1] if fixed_of(family) else start[:0]
        return optimize.minimize(
            lambda free: -make(*held, *free).logpmf(x).sum(),
            start[len(held) :],
            method="Nelder-Mead",
        )
    low, high = truth.support()
    anchored = {"floc": 0} if low >= 0 else {}
    return truth.dist.fit(x, **anchored, **({"fscale": 1} if high == 1 else {}))


def family_rows():
    for family in scenarios.FAMILIES:
        make, peer = functools.partial(column, family), functools.partial(scipy_fit, family)
        for label, method in (("MLq", None), ("Hellinger", sf.Hellinger())):
            ours = functools.partial(sf.fit, family=family, method=method, fixed=fixed_of(family))
            yield Row(f"{family}, {label}", make, ours, "SciPy's plain fit", peer)


def censored(n, kind):
    (x,), cut = column("weibull", n, kind), np.resize(pool("weibull", 1000), n) * 1.5
    return (stats.CensoredData.right_censored(np.minimum(x, cut), x > cut),)


def in_groups(n, kind):
    return column("weibull", n, kind)[0], rng.permutation(n) // 30


def looped(x, by):
    """Time a few groups, and repeat that work's time for the rest."""
    count = int(by.max()) + 1
    few = [x[by == k] for k in range(min(count, 20))]
    return seconds(lambda: [scipy_fit("weibull", group) for group in few]) * count / len(few)


def in_file(suffix, n, kind):
    frame, path = (
        pl.DataFrame({"x": column("normal", n, kind)[0]}),
        Path(scratch.name, f"x.{suffix}"),
    )
    getattr(frame, f"write_{suffix}")(path)
    return (str(path),)


def run(*command):
    subprocess.run([sys.executable, *command], check=True, capture_output=True)


def design(name, n, kind):
    width = 2 if n < 100 else 10
    beta, share = np.r_[1.0, np.tile([0.2, -0.2], width // 2)], 0.02 * (kind != "clean")
    x, y, _ = regression.draw(name, n, beta, share, share, rng)
    x = x.round(1) if kind == "tied" else x
    order = y.argsort() if kind == "sorted" else rng.permutation(n)
    return y[order], x[order]


def other_rows():
    weibull, gamma, normal = (functools.partial(column, f) for f in ("weibull", "gamma", "normal"))
    plain, fit = (
        functools.partial(scipy_fit, "weibull"),
        functools.partial(sf.fit, family="weibull"),
    )
    scipys = "SciPy's plain fit"
    yield Row("weibull, fixed q", weibull, lambda x: fit(x, method=sf.MLq(0.8)), scipys, plain)
    yield Row(
        "weibull, flags and printing",
        weibull,
        lambda x: (repr(r := fit(x)), r.outliers),
        scipys,
        plain,
    )
    yield Row("weibull, censored", censored, fit, scipys, plain, SIZES[:3])
    yield Row("weibull, truncated", weibull, lambda x: fit(x, truncated=(0.1, None)), scipys, plain)
    yield Row("weibull, resolution", weibull, lambda x: fit(x, resolution=0.1), scipys, plain)
    yield Row(
        "weibull, shift",
        weibull,
        lambda x: fit(x, shift=True),
        scipys,
        stats.weibull_min.fit,
        SIZES[:3],
    )
    yield Row(
        "SciPy's burr12",
        weibull,
        lambda x: sf.fit(x, stats.burr12),
        scipys,
        lambda x: stats.burr12.fit(x, floc=0),
    )
    yield Row(
        "weibull, groups of 30",
        in_groups,
        lambda x, by: sf.fit_many(x, "weibull", by=by),
        "a loop of SciPy's",
        looped,
        SIZES[1:],
        10**7,
    )
    yield Row(
        "gamma, 1,000 resamples",
        gamma,
        lambda x: sf.fit(x, "gamma").bootstrap(),
        "1,000 of SciPy's fits",
        lambda x: 1000 * seconds(lambda: scipy_fit("gamma", x)),
    )
    continuous = [name for name in scenarios.FAMILIES if not hasattr(scenarios.truth(name), "pmf")]
    yield Row(
        "compare, all families",
        gamma,
        sf.compare,
        "SciPy's fits of 13",
        lambda x: [scipy_fit(f, x) for f in continuous if f not in ("beta", "pareto")],
    )
    yield Row(
        "location test",
        normal,
        lambda x: sf.location_test(x[::2], x[1::2]),
        "`ttest_ind`",
        lambda x: stats.ttest_ind(x[::2], x[1::2]),
        SIZES,
        10**7,
    )
    yield Row(
        "Parquet file",
        functools.partial(in_file, "parquet"),
        lambda path: sf.fit(path, "normal"),
        "reading it",
        pl.read_parquet,
        SIZES,
        10**7,
    )
    yield Row(
        "command line, CSV",
        functools.partial(in_file, "csv"),
        lambda path: run("-m", "steadyfit", "fit", path, "-f", "normal"),
        "a Polars process",
        lambda path: run("-c", f"import polars; polars.read_csv({path!r})"),
        SIZES,
        10**7,
    )

    tables = (30, 10**3, 10**5)
    for name, (family, options, *_) in regression.MODELS.items():
        link = {
            "gamma": sm.families.Gamma(sm.families.links.Log()),
            "poisson": sm.families.Poisson(),
            "binomial": sm.families.Binomial(),
            "negative_binomial": sm.families.NegativeBinomial(alpha=1 / 3),
        }
        link["exponential"] = link["gamma"]

        def peer(y, x, family=family, options=options, link=link):
            if family == "normal":
                return sm.RLM(y, sm.add_constant(x)).fit().bse
            return sm.GLM(y / options.get("trials", 1), sm.add_constant(x), link[family]).fit().bse

        ours = functools.partial(sf.regress, family=family, **options)
        yield Row(
            f"regression, {name}",
            functools.partial(design, name),
            ours,
            "`RLM`" if family == "normal" else "plain `GLM`",
            peer,
            tables,
        )
    linear = functools.partial(design, "normal")

    def with_trials(n, kind):
        y, x = design("binomial, 10 trials", n, kind)
        more = rng.integers(0, 50, n)
        beta = np.tile([0.2, -0.2], x.shape[1] // 2)
        return y + rng.binomial(more, special.expit(1 + x @ beta)), x, regression.TRIALS + more

    yield Row(
        "regression, binomial, 10 to 59 trials",
        with_trials,
        lambda y, x, trials: sf.regress(y, x, "binomial", trials=trials),
        "plain `GLM`",
        lambda y, x, trials: (
            sm.GLM(np.c_[y, trials - y], sm.add_constant(x), sm.families.Binomial()).fit().bse
        ),
        tables,
    )

    def as_frame(y, x):
        return pl.DataFrame(x).with_columns(y=y).to_pandas()

    def formula(frame):
        return "y ~ " + " + ".join(frame.columns[:-1])

    yield Row(
        "regression, formula",
        lambda n, kind: (as_frame(*linear(n, kind)),),
        lambda frame: sf.regress(formula(frame), frame),
        "`rlm`",
        lambda frame: sm.RLM.from_formula(formula(frame), frame).fit().bse,
        tables,
    )
    yield Row(
        "regression, scikit-learn",
        linear,
        lambda y, x: MLqRegressor().fit(x, y),
        "`HuberRegressor`",
        lambda y, x: HuberRegressor().fit(x, y),
        tables,
    )
    covariance = "`MinCovDet`", lambda y, x: MinCovDet().fit(x), tables, 10**3
    yield Row("covariance", linear, lambda y, x: sf.fit(x, "multivariate_normal"), *covariance)
    yield Row("covariance, scikit-learn", linear, lambda y, x: MLqCovariance().fit(x), *covariance)


def best(call, arguments):
    """Return the best warm time. A peer that returns a float has timed itself."""
    times = []
    while len(times) < 2 or (sum(times) < 0.05 and len(times) < 20):
        found = []
        elapsed = seconds(lambda found=found: found.append(call(*arguments)))
        times.append(found[0] if type(found[0]) is float else elapsed)
        if elapsed > 3:
            break
    return min(times)


def cell(row, n):
    times, factors = [], []
    for kind in KINDS:
        arguments = row.make(n, kind)
        try:
            times.append(best(row.ours, arguments))
            if n <= row.peer_up_to and (n <= 1000 or kind in ("clean", "dirty")):
                factors.append(best(row.peer, arguments) / times[-1])
        except (sf.FitError, ValueError, RuntimeError):
            continue  # Some samples have no fit, such as 30 rows of t that tend to a normal.
    factor = f" ({float(f'{min(factors):.2g}'):g}×)" if factors else ""
    return duration(max(times)) + factor if times else "no fit"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Work | Peer |", " | ".join(f"n = {n:,}" for n in SIZES), "|\n" + "|---" * 6 + "|")
    for row in (*family_rows(), *other_rows()):
        if not sys.argv[1:] or any(word in row.name for word in sys.argv[1:]):
            cells = (cell(row, n) if n in row.sizes else "" for n in SIZES)
            print(f"| {row.name} | {row.peer_name} |", " | ".join(cells), "|", flush=True)
