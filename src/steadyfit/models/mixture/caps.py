"""Point masses beyond which no row lies: the components are cut off there."""

from dataclasses import replace

import numpy as np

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


def _beyond(draft: Draft, at: float, sign: int) -> float:
    """Return the probability that the components put past a value."""
    blend, theta = draft.body.blend, draft.body.theta
    if sign > 0:
        return float(blend.sf(np.array([at]), theta)[0])
    return float(blend.cdf(np.array([at - blend.support.discrete]), theta)[0])
