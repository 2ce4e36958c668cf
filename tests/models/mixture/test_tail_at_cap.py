"""Rows that run on to a cap are a real tail, though the cap leaves them as flat as scatter."""

import numpy as np
import pytest
from numpy.random import default_rng as G

import steadyfit as sf


@pytest.mark.parametrize("body", ["normal", sf.Mixture("normal")])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("width", [4, 6])
def test_a_tail_that_runs_on_to_the_cap_is_kept(body, sign, width):
    for seed in range(6):
        rng = G(seed)
        x = sign * np.r_[rng.normal(20, width, 400), rng.uniform(20, 55, 100)].clip(max=50)
        fit = sf.fit(np.r_[x, 9999, 9999], sf.Inflated(body, at=sign * 50))
        assert np.flatnonzero(fit.outliers).tolist() == [500, 501]


@pytest.mark.parametrize("high", [30, 300])
def test_scatter_away_from_the_cap_is_still_junk(high):
    rng = G(0)
    real, junk = rng.normal(85, 12, 950).clip(max=100), rng.uniform(-100, high, 50)
    flags = sf.fit(np.r_[real, junk], sf.Inflated(sf.Mixture("normal"), at=100)).outliers
    assert flags[:950].mean() < 0.01 and flags[950:][(junk < 30) | (junk > 100)].all()


def test_a_few_slips_short_of_a_distant_floor_are_still_junk():
    x = np.r_[G(0).normal(50, 3, 800), [0] * 150, 5.1, 12.3, 20.7, 28.2]
    assert sf.fit(x, sf.Inflated("normal", at=0)).outliers[-4:].all()
