"""The search spends no components on the edge at a cap or a floor."""

import numpy as np
import pytest
from numpy.random import default_rng as G

import steadyfit as sf


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("n", "step"), [(1000, 0), (3000, 1)])
@pytest.mark.parametrize(("shift", "sign"), [(0, 1), (110, -1), (100, -1)])
def test_two_clipped_normals_are_found_as_two(seed, n, step, shift, sign):
    rng = G(seed)
    x = np.r_[rng.normal(60, 8, n // 2), rng.normal(92, 8, n // 2)].clip(max=100)
    fit = sf.fit(shift + sign * (x.round() if step else x))
    assert fit.family == f"2 normal + mass at {shift + sign * 100}" and not fit.n_outliers
    means = sorted(sign * (fit.params[name] - shift) for name in ("mean_1", "mean_2"))
    assert means == pytest.approx([60, 92], abs=2)
