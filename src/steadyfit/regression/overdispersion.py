"""Whether counts vary more than their family allows, or merely hold junk.

The rows' normal scores are taken for a normal of unknown variance, mixed with vague junk.
"""

import numpy as np

from steadyfit.engine.solver import maximise
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.regression.design import Block, InMemory
from steadyfit.regression.objective import Glm, GlmObjective
from steadyfit.regression.scores import normal_scores, row_theta

_VARIANCES = np.r_[1.5 * 1.2 ** np.arange(16), 30 * 1.5 ** np.arange(26)]
# Of the log likelihood: a one-sided test at about 0.5%.
_LEAST_GAIN = 3.3
_JUNK_ODDS, _JUNK_SCALE = np.array([0.003, 0.05, 0.2, 0.5]), 15.0
# Overdispersed counts are weighted by this power, divided by the overdispersion.
_POWER = 0.2


def tempered_power(overdispersion: float) -> float:
    return _POWER / overdispersion


def find_overdispersion(glm: Glm, start: Array, probe: Block) -> tuple[float, Array]:
    """Return how many times too much the counts vary, 1 unless that is clear, and a fit to suit."""
    response = glm.weighting.response
    if response.shifts or response.dispersion or (response.has_trials and probe.trials.max() == 1):
        return 1.0, start
    cells = _score_ranges(glm, start, probe)
    plain, wider = _likelihoods(cells, np.array([1.0, _VARIANCES[0]]))
    if wider < plain - 1 and np.median(cells[1]) > -1:
        return 1.0, start
    # The robust start may have settled on a part of the counts that happens to vary little.
    variance, theta, likelihoods = 1.0, start, _likelihoods(cells, _VARIANCES)
    for _ in range(2):
        power = np.array([tempered_power(max(_VARIANCES[likelihoods.argmax()], 3.0))])
        theta = maximise(GlmObjective(glm, InMemory(probe), power), theta, tolerance=0.02).theta
        likelihoods = _likelihoods(_score_ranges(glm, theta, probe), _VARIANCES)
        variance = float(_VARIANCES[likelihoods.argmax()])
    return (variance, theta) if likelihoods.max() > plain + _LEAST_GAIN else (1.0, start)


def _score_ranges(glm: Glm, theta: Array, probe: Block) -> tuple[Array, Array]:
    """Return the scores that each count covers, mirrored below 0, where tails keep their digits."""
    family, special = glm.weighting.response.family, scipy_special()
    y, at = row_theta(glm, theta, probe)
    scores, mass = -np.abs(normal_scores(glm, theta, probe)), np.exp(family.log_density(y, at))
    inner = np.where(scores == 0, family.cdf(y, at), special.ndtr(scores))
    high = np.where(scores == 0, special.ndtri(inner), scores)
    # Far out, a count is as wide as the Poisson's square-root scale makes it.
    far = high - 1 / np.sqrt(y + 0.25)
    return np.where(high > -30, special.ndtri(np.maximum(inner - mass, 0.0)), far), high


def _likelihoods(cells: tuple[Array, Array], variances: Array) -> Array:
    low, high = (end / np.sqrt(variances)[:, None] for end in cells)
    bulk = scipy_special().ndtr(high) - scipy_special().ndtr(low)
    junk = (
        np.arctan(high / _JUNK_SCALE) - np.arctan(np.maximum(low, high - 2) / _JUNK_SCALE)
    ) / np.pi
    mixed = np.log(bulk + _JUNK_ODDS[:, None, None] * junk + 1e-300).sum(axis=2)
    return (mixed - bulk.shape[1] * np.log1p(_JUNK_ODDS)[:, None]).max(axis=0)
