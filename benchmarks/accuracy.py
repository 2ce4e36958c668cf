"""Regret, interval coverage and flags of the default fit, beside its peers.

python benchmarks/accuracy.py [--replicates 1000] [--seed 0] [family ...]
"""

import argparse
import itertools
import warnings

import numpy as np
import scenarios

import steadyfit as sf


def fit_many(samples, family, method=None):
    return sf.fit_many(samples, family, method=method, fixed=scenarios.FIXED.get(family))


def estimates(samples, family, method=None):
    return list(fit_many(samples, family, method).params.values())


def plain(samples, family):
    return estimates(samples, family, sf.MLq(1))


def trimmed(samples, family):
    """The usual practice: drop what is 3.5 MADs from the median, then maximum likelihood."""
    distance = np.abs(samples - np.median(samples, axis=1, keepdims=True))
    limit = 3.5 * np.median(distance, axis=1, keepdims=True) / 0.6745
    return plain(np.where(distance <= limit, samples, np.nan), family)


def huber(samples, family):
    """statsmodels' joint location and scale, on log x for the lognormal; slow, so on fewer rows."""
    if family not in ("normal", "lognormal"):
        return None
    from statsmodels.robust.scale import Huber

    def one(sample):
        try:
            return Huber(maxiter=200)(sample if family == "normal" else np.log(sample))
        except ValueError:
            return np.median(sample), np.std(sample)

    return np.array([one(sample) for sample in samples[:100]], dtype=float).T


METHODS = {
    "steadyfit": estimates,
    "Hellinger": lambda samples, family: estimates(samples, family, sf.Hellinger()),
    "q = 0.8": lambda samples, family: estimates(samples, family, sf.MLq(0.8)),
    "trim + MLE": trimmed,
    "Huber": huber,
    "MLE": plain,
}


def regrets(family, methods, replicates, rng):
    """Return each method's regret on each kind of data."""
    cells = {name: {kind: [] for kind in scenarios.KINDS} for name in methods}
    everything = [(kind, junk) for kind, some in scenarios.KINDS.items() for junk in some]
    for n, (kind, scenario) in itertools.product(scenarios.SIZES, everything):
        count = replicates * (4 if kind == "clean" else 1)
        samples, junk = scenarios.draw(scenarios.truth(family), n, scenario, count, rng)
        ideal = scenarios.hellinger_loss(family, plain(samples[:, junk:], family))
        for name in methods:
            params = METHODS[name](samples, family)
            if params is not None:
                loss = scenarios.hellinger_loss(family, params)
                cells[name][kind].append(loss.mean() / ideal[: len(loss)].mean())
    return {
        name: list(map(scenarios.geometric_mean, kinds.values()))
        for name, kinds in cells.items()
        if kinds["clean"]
    }


def coverage_and_flags(family, replicates, rng):
    """Return the range of 95% coverage, and the flag rates at n = 200."""
    covered, rates = [], []
    for n in (50, 200):
        for scenario in (scenarios.CLEAN, (0.1, 10.0, 1.0)):
            samples, junk = scenarios.draw(scenarios.truth(family), n, scenario, replicates, rng)
            fits = fit_many(samples, family)
            limits = zip(scenarios.FAMILIES[family][0], fits.conf_int().items(), strict=True)
            covered += [
                np.mean((low <= true) & (true <= high))
                for true, (name, (low, high)) in limits
                if name not in scenarios.FIXED.get(family, ())
            ]
            rates.append(fits.outliers[:, :junk].mean() if junk else fits.outliers.any(1).mean())
    return min(covered), max(covered), *rates[2:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=scenarios.DEFAULT_FAMILIES)
    parser.add_argument("--methods", nargs="*", default=list(METHODS), choices=list(METHODS))
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    warnings.simplefilter("ignore")  # Peers fail on some samples, and the loss counts that.

    print("Regret: clean / distinct / overlapping\n\n| Family |", " | ".join(options.methods), "|")
    print("|---" * (1 + len(options.methods)) + "|")
    for family in options.families:
        found = regrets(family, options.methods, options.replicates, rng)
        cells = (" / ".join(f"{x:.2f}" for x in found.get(m, ())) for m in options.methods)
        print(f"| {family} |", " | ".join(cells), "|", flush=True)

    print("\n| Family | 95% coverage | Clean samples with a flag | Junk flagged |")
    print("|---" * 4 + "|")
    for family in options.families:
        low, high, false, found = coverage_and_flags(family, 5 * options.replicates, rng)
        print(f"| {family} | {low:.1%} to {high:.1%} | {false:.1%} | {found:.2%} |", flush=True)


if __name__ == "__main__":
    main()
