"""The scikit-learn estimators, timed beside those that they stand in for."""

import functools

import numpy as np
from scipy import special
from sklearn.covariance import MinCovDet
from sklearn.linear_model import HuberRegressor, LogisticRegression
from timing import Race, duration, run

from steadyfit.sklearn import MLqClassifier, MLqCovariance, MLqRegressor


def races(n):
    rng = np.random.default_rng(0)
    table, junk = rng.normal(size=(n, 10)), n // 20
    linear = table @ np.linspace(-1, 1, 10)
    y, labels = linear + rng.normal(size=n), rng.random(n) < special.expit(linear)
    table[:junk, 0] += 10
    for ours, peer, target in (
        (MLqCovariance(), MinCovDet(random_state=0), None),
        (MLqRegressor(), HuberRegressor(), y),
        (MLqClassifier(), LogisticRegression(), labels),
    ):
        calls = (functools.partial(model.fit, table, target) for model in (ours, peer))
        rounds = 1 if target is None else 4
        yield Race(type(ours).__name__, type(peer).__name__, *calls, 1, rounds=rounds)


if __name__ == "__main__":
    print("| Estimator | Rows | Time | Peer | Peer's time | Times faster |\n" + "|---" * 6 + "|")
    for n in (1000, 20_000):
        for race in races(n):
            ours, peer = run(race)
            cells = race.work, f"{n:,}", duration(ours), race.peer_name, duration(peer)
            print(f"| {' | '.join(cells)} | {peer / ours:.2g} |", flush=True)
