"""Point masses beyond which no row lies: the components are cut off there."""

from dataclasses import replace

import numpy as np

from steadyfit import policy
from steadyfit.models.mixture.cells import Cells
from steadyfit.models.mixture.draft import Draft
from steadyfit.models.variable.spec import Spec

# Less probability than this beyond a cap, as at the end of a family's range, is none.
_NOTHING = 1e-9


def cut_at_caps(draft: Draft, rows: Cells) -> Draft:
    """Return the draft truncated at a floor and a cap, which then hold all their own rows."""
    finite, first = [at for at in draft.at if at < np.inf], draft.specs[0]
    if not finite or first.truncated or first.family.circular:
        return draft
    real = rows.take((draft.chance_real(rows) >= 0.5) | np.isin(rows.x, finite))
    ends, window = real.x if real.ends is None else real.ends.ravel(), [-np.inf, np.inf]
    for side, (sign, at) in enumerate(((-1, min(finite)), (1, max(finite)))):
        inside = sign * (at - ends)
        if inside.min() == 0 < inside.max() and _beyond(draft, at, sign) > _NOTHING:
            half_cell = min(rows.step, inside[inside > 0].min()) / 2
            window[side] = at - sign * (1.0 if first.family.support.discrete else half_cell)
    if np.isinf(window).all():
        return draft
    specs = (Spec.checked(spec.family, spec.fixed, (window[0], window[1])) for spec in draft.specs)
    return replace(draft, specs=tuple(specs))


def scatter_runs_to_cap(draft: Draft, rows: Cells) -> bool:
    """Return whether the rows left to scatter are a tail, which the heap at a cap continues.

    A cap hides the part of a tail that thins out, and what remains is as flat as scatter.
    """
    if draft.scatter is None or not draft.at:
        return False
    at_mass = np.isin(rows.x, draft.at)
    chance = np.where(at_mass, 1.0, draft.chance_real(rows))
    junk = chance < 0.5
    kept, support = rows.x[~junk & ~at_mass], draft.specs[0].population.family.support
    tails = np.zeros_like(junk)
    for sign, at in ((-1, min(draft.at)), (1, max(draft.at))):
        depth, edge = sign * rows.x, np.max(sign * kept, initial=-np.inf)
        tail = junk & (depth > edge) & (depth < sign * at)
        # No tail passes the end of the family's range.
        if kept.size and tail.any() and Cells.at(np.array([at])).possible(support)[0]:
            gaps = np.diff(np.sort(np.r_[edge, depth[tail], sign * at]))
            tails |= tail & (gaps.max() <= policy.CAP_GAP * gaps.sum())
    # Short of a cap that no component reaches, a few rows are slips.
    few = 0.0 if draft.specs[0].truncated else policy.FEW_SCATTERED * rows.n
    # Scatter lies elsewhere too, but a row that a component could well hold is no sign of it.
    own, others = rows.counts @ tails, rows.counts @ (~tails & (chance < 1 - policy.SURE_ENOUGH))
    return bool(own > max(policy.CAP_TAIL_SHARE * (own + others), few))


def _beyond(draft: Draft, at: float, sign: int) -> float:
    """Return the probability that the components put past a value."""
    blend, theta = draft.body.blend, draft.body.theta
    if sign > 0:
        return float(blend.sf(np.array([at]), theta)[0])
    return float(blend.cdf(np.array([at - blend.support.discrete]), theta)[0])
