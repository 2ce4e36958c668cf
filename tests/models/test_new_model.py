"""The model that docs/architecture.md adds in one file, against independent answers."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.random import default_rng as G
from pytest import approx

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"


@pytest.fixture(scope="module")
def fit_ratio():
    text = PAGE.read_text(encoding="utf-8").partition("## Adding a model")[2]
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", text)[1], names)
    return names["fit_ratio"]


@pytest.mark.parametrize("n", [200, 50_000])
def test_it_inherits_the_rule_for_junk(fit_ratio, n):
    x, junk = G(0).uniform(1, 5, n), n // 10
    y = 2 * x + G(1).normal(size=n)
    y[:junk], y[-1] = 99, np.nan
    result = fit_ratio(x, y)
    assert result.outliers.nonzero()[0].tolist() == list(range(junk))
    assert result.params["ratio"] == approx(np.linalg.lstsq(x[junk:-1, None], y[junk:-1])[0][0])
    assert (result.status, result.q, result.n_missing) == ("ok", 1, 1)
    assert (result.weights[:junk] == 0).all()


def test_it_keeps_a_long_tail_and_has_a_bootstrap_and_a_report(fit_ratio):
    x = G(2).uniform(1, 5, 1000)
    noise = G(3).standard_t(2.5, 1000)
    result = fit_ratio(x, 2 * x + noise)
    assert (result.status, result.n_outliers) == ("long tail", 0)
    sandwich = np.sqrt(np.sum((x * noise) ** 2)) / np.sum(x * x)
    assert result.bootstrap(200).se["ratio"] == approx(sandwich, rel=0.2)
    assert "ratio" in result.report() and repr(result).startswith("LONG TAIL")
