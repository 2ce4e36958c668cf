"""A column's mixture at a q that was asked for."""

import numpy as np

from steadyfit.errors import FitError
from steadyfit.methods import MLq
from steadyfit.models.mixture.cells import Cells
from steadyfit.models.mixture.draft import Draft
from steadyfit.models.mixture.likelihood import Likelihood, Summit, Terms
from steadyfit.models.variable.objective import gamma_of
from steadyfit.numerics import Array
from steadyfit.voice import option

_NODE_SCORES = np.linspace(-7.0, 7.0, 113)


def fit_at_q(default: Draft, cells: Cells, method: MLq) -> tuple[Draft, Likelihood, Summit]:
    """Return the maximum of the Lq-likelihood of all the rows that lies nearest the default fit."""
    draft = default.real
    power = float(gamma_of(np.array(float(method.q)), corrected=method.corrected))
    if power and (cells.ends is not None or (draft.at and not draft.blend.support.discrete)):
        raise ValueError(
            "A given q weights rows by their density, which neither an interval nor a point mass "
            f"beside a continuous family has. Use {option('q', 'auto')} or {option('q', 1)}."
        )
    likelihood = draft.likelihood(cells)
    if power:
        offset = weighing_offset(draft, method, cells)
        level = -np.median(draft.logs(cells) + offset)
        rows = likelihood.rows.raised(offset + level, power)
        nodes = _nodes(draft, method, level, power, cells.n) if method.corrected else None
        likelihood = Likelihood(draft.specs, rows, nodes)
    found = draft.climbed(likelihood, 1e-9, 500)
    if found is None or not found[1].converged:
        raise FitError(
            f"At this q a component of the {draft.blend.name} fit collapses or runs off. Use "
            f"{option('q', 'auto')}, which sets junk aside first."
        )
    return found[0], likelihood, found[1]


def weighing_offset(draft: Draft, method: MLq, cells: Cells) -> Array:
    """Return what turns log densities of x into those by which the method weights rows."""
    support, *others = {spec.family.support for spec in draft.specs}
    if others or support.log_slope is None or method.transform is None or not method.corrected:
        return np.zeros(len(cells.x))
    return -np.nan_to_num(support.log_slope(cells.working(support)[0]), posinf=0.0, neginf=0.0)


def _nodes(draft: Draft, method: MLq, level: float, power: float, n: float) -> Terms:
    """Return a trapezoid rule for the integral that the corrected objective charges for."""
    own = [
        spec.family.support.from_working(spec.family.at_normal_scores(_NODE_SCORES, theta)[0])
        for spec, theta in zip(draft.specs, draft.parts.thetas, strict=True)
    ]
    x = np.unique(np.r_[*own, draft.at])
    x = x[np.isfinite(x)]
    if draft.blend.support.discrete:
        x = np.unique(np.r_[x, np.linspace(0, 2 * x[-1] + 10, 2000).round()])
    offset = weighing_offset(draft, method, Cells.at(x))
    scale = draft.specs[0].family.support.to_working(x) if offset.any() else x
    counts = -n * np.nan_to_num(np.gradient(scale), posinf=0.0) * np.exp(-level)
    cells = Cells(x, counts, 0 * x, 0 * x)
    return draft.terms(cells).raised(offset + level, 1 + power)
