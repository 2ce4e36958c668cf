"""The density estimate of a Hellinger fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steadyfit.data.columns import as_points
from steadyfit.families.support import Support
from steadyfit.models.variable.hellinger.densities import Densities


@dataclass(frozen=True, eq=False)
class DensityEstimate:
    """Call it on values of x for their estimated density, or probability if they are counts.

    It leaves out rows more than 40 robust standard deviations from the median, as the fit did.
    """

    _densities: Densities = field(repr=False)
    _support: Support = field(repr=False)

    @np.errstate(all="ignore")
    def __call__(self, x: Any) -> Any:
        y = self._support.to_working(as_points(x))
        density = self._densities.at(self._densities.widths.alpha, y[None])[0]
        if self._support.log_slope is not None:
            density *= np.exp(self._support.log_slope(y))
        return np.where(np.isnan(y), y, np.nan_to_num(density)).reshape(np.shape(x))[()]
