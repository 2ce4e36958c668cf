"""One description of a column, on its way to being a fit."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadyfit.families.blend import LOGIT_RANGE, Blend
from steadyfit.families.support import PROBABILITY, Support
from steadyfit.models.mixture.cells import Cells
from steadyfit.models.mixture.likelihood import Likelihood, Parts, Summit, Terms
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array


class Scatter(NamedTuple):
    """Junk that is uniform on a working scale."""

    support: Support
    width: float

    def logs(self, cells: Cells) -> Array:
        y, slope = cells.working(self.support)[0], self.support.log_slope
        logs = np.where(np.isfinite(y), 0.0 if slope is None else slope(y), -np.inf)
        return logs - np.log(self.width)


@dataclass(frozen=True)
class Draft:
    """The weights of ``parts`` are the components', the point masses', and then the scatter's."""

    specs: tuple[Spec, ...]
    parts: Parts
    at: tuple[float, ...] = ()
    scatter: Scatter | None = None
    # False if a row at a point mass may also be a component's, as a count or a rounded value may.
    hurdle: bool = False

    @classmethod
    def of(cls, specs: Sequence[Spec], thetas: Sequence[Array], shares: Array) -> "Draft":
        return cls(tuple(specs), Parts(tuple(thetas), np.log(shares)))

    def with_masses(self, at: Sequence[float], shares: Array, *, hurdle: bool) -> "Draft":
        weights = self.parts.log_weights + np.log1p(-shares.sum())
        weights = np.insert(weights, len(self.specs), np.log(shares))
        parts = self.parts._replace(log_weights=weights)
        return replace(self, parts=parts, at=tuple(at), hurdle=hurdle)

    def with_scatter(self, scatter: Scatter, share: float) -> "Draft":
        weights = np.append(self.parts.log_weights, np.log(max(share, 1e-9)))
        return replace(self, parts=self.parts._replace(log_weights=weights), scatter=scatter)

    @functools.cached_property
    def real(self) -> "Draft":
        """The description of the rows that are not junk."""
        if self.scatter is None:
            return self
        shares = self.parts.shares[:-1]
        parts = self.parts._replace(log_weights=np.log(shares / shares.sum()))
        return replace(self, parts=parts, scatter=None)

    @functools.cached_property
    def body(self) -> "Draft":
        """The components alone."""
        return Draft.of(self.specs, self.parts.thetas, self.parts.shares[: len(self.specs)])

    @property
    def size(self) -> int:
        """The number of parameters; a point mass has a share, and its place is given."""
        return sum(spec.size for spec in self.specs) + len(self.parts.log_weights) - 1

    @functools.cached_property
    def blend(self) -> Blend:
        return Blend([spec.family for spec in self.specs], self.at)

    @functools.cached_property
    def theta(self) -> Array:
        """The real parts as the blend's parameters."""
        theta = np.empty((len(self.blend.parameters), 1))
        logits = PROBABILITY.forward(self.real.parts.shares)
        theta[self.blend.share_rows, 0] = logits.clip(*LOGIT_RANGE)
        for rows, own in zip(self.blend.rows, self.parts.thetas, strict=True):
            theta[rows] = own
        return theta

    def terms(self, cells: Cells) -> Terms:
        rigid, offset = [], np.zeros(len(cells.x))
        low, high = (cells.x, cells.x) if cells.ends is None else cells.ends
        for at in self.at:
            holds = (low <= at) & (at <= high)
            rigid.append(np.where(holds, -np.log(self._width(cells, at)) * cells.exact, -np.inf))
            offset[holds & cells.exact & self.hurdle] = -np.inf
        if self.scatter is not None:
            rigid.append(self.scatter.logs(cells) + offset)
        return Terms(cells, np.array(rigid).reshape(-1, len(cells.x)), offset)

    def _width(self, cells: Cells, at: float) -> float:
        """Return the width over which a point mass is spread, to compare it with a density."""
        if self.specs[0].family.support.discrete or at == np.inf:
            return 1.0
        gaps = np.abs(cells.x - at)
        return cells.step or float(gaps.min(where=gaps > 0, initial=1e300))

    def log_parts(self, cells: Cells) -> Array:
        """Return the log of each part's share times its density, one part a row."""
        terms, own = self.terms(cells), zip(self.specs, self.parts.thetas, strict=True)
        logs = [cells.logs(spec.family, theta) + terms.offset for spec, theta in own]
        return np.vstack([*logs, terms.rigid]) + np.log(self.parts.shares)[:, None]

    def logs(self, cells: Cells) -> Array:
        return np.logaddexp.reduce(self.log_parts(cells), axis=0)

    def chance_real(self, cells: Cells) -> Array:
        """Return the chance that each row is no scattered junk."""
        if self.scatter is None:
            return np.ones(len(cells.x))
        logs = self.log_parts(cells)
        return np.nan_to_num(1 / (1 + np.exp(logs[-1] - np.logaddexp.reduce(logs[:-1], axis=0))))

    def score(self, cells: Cells) -> float:
        """Return BIC."""
        logs = np.fmax(self.logs(cells), -1e4)
        return float(self.size * np.log(cells.n) - 2 * cells.counts @ logs)

    def likelihood(self, cells: Cells) -> Likelihood:
        families = [spec.family for spec in self.specs]
        smooth = all(
            f.smooth and not (f.threshold_parameter or f.support.discrete) for f in families
        )
        if smooth and (cells.ends is None or set(self.at) <= {np.inf}):
            cells = cells.condensed(self.at)
        return Likelihood(self.specs, self.terms(cells))

    def climbed(
        self, likelihood: Likelihood, tolerance: float = 1e-7, steps: int = 200
    ) -> tuple["Draft", Summit] | None:
        """Return the draft at its maximum, unless a component collapses on the way."""
        summit = likelihood.climb(self.parts, tolerance, steps)
        if likelihood.has_collapsed(self.parts, summit.parts):
            return None
        return replace(self, parts=summit.parts), summit

    def largest_first(self) -> "Draft":
        count, weights = len(self.specs), self.parts.log_weights
        order = np.argsort(-weights[:count].round(9), kind="stable").tolist()
        thetas = tuple(self.parts.thetas[j] for j in order)
        parts = Parts(thetas, np.r_[weights[order], weights[count:]])
        return replace(self, specs=tuple(self.specs[j] for j in order), parts=parts)
