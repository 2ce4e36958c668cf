"""Weighted quantiles and frames, against NumPy on repeated rows."""

import numpy as np
import pytest
from pytest import approx

from steadyfit.data.frame import Frame, Quantiles


@pytest.mark.parametrize("n", [1, 2, 7, 40])
@pytest.mark.parametrize("most", [1, 4])
def test_counts_are_repeated_rows(n, most):
    rng = np.random.default_rng(n)
    values, counts = rng.normal(size=(3, n)), rng.integers(1, most + 1, n)
    repeated, shares = np.repeat(values, counts, axis=1), np.array([0.25, 0.5, 0.9])
    expected = np.quantile(repeated, shares, axis=1, method="averaged_inverted_cdf")
    quantiles = Quantiles(counts.astype(float), n)
    assert np.array(quantiles(values, *shares)) == approx(expected)
    assert quantiles(values[0], *shares) == approx(expected[:, 0])
    assert quantiles(values, shares)[0] == approx(expected.diagonal())


def test_a_frame_of_indicators_and_measurements():
    x = np.array([[1, 1, 1, 1, 1, 1], [0, 0, 0, 0, 3, 3], [0, 0, 0, 2, 2, 2], [1, 2, 4, 6, 8, 99]])
    frame = Frame.of(x.astype(float))
    assert frame.centre == approx(np.median(x, axis=1))
    assert frame.spread == approx([1, 3 / 0.6745, 1 / 0.6745, 3 / 0.6745])
    assert frame.varied.tolist() == [False, False, False, True]
