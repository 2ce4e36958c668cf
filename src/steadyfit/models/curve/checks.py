"""Doubts about a fitted curve. None of them changes an estimate."""

import numpy as np

from steadyfit import policy
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.dispersion import is_overdispersed
from steadyfit.inference.status import Status
from steadyfit.models.curve.misfit import serial_score
from steadyfit.models.curve.model import CurveModel
from steadyfit.models.fitted_table import FittedTable


def diagnose(core: FittedTable[CurveModel]) -> list[Diagnostic]:
    """Return the doubts that only a curve can raise, the gravest first."""
    model, found = core.model, []
    fit, curve, names = model.last, model.curve, np.array(model.curve.free_names)
    if (lost := fit.information.lost).any():
        found.append(Diagnostic.of(Status.NOT_IDENTIFIED.label, names=names[lost].tolist()))
    reach = 1e-3 * np.sqrt(core.estimates.cov[:, :, 0].diagonal())
    if (held := np.minimum(fit.theta - curve.low, curve.high - fit.theta) <= reach).any():
        found.append(Diagnostic.of(Status.AT_A_BOUND.label, names=names[held].tolist()))
    if model.options.absolute_sigma:
        ratio = float(np.mean(np.square(fit.noise.scale * fit.noise.shape(fit.heights))))
        if is_overdispersed(ratio, core.estimates.df[0]):
            found.append(Diagnostic.of(Status.SIGMA_TOO_SMALL.label, ratio=ratio**0.5))
    if core.estimates.status[0] != Status.EXACT_FIT and _leaves_a_pattern(core):
        found.append(Diagnostic.of(Status.LACK_OF_FIT.label))
    return found


def _leaves_a_pattern(core: FittedTable[CurveModel]) -> bool:
    # Outliers that count in full leave a pattern of their own.
    pulled = core.n_outliers and not core.model.method.resists
    if pulled or core.model.options.correlations is not None:
        return False
    rows, band = core.judged.problem(), core.model.band(core.estimates)
    heights = band.curve(rows.x, band.theta)
    scores = rows.residuals(heights) / band.noise.shape(heights)
    return serial_score(scores) > policy.PATTERN_TO_NOTE
