"""What a user asks for with a mixture or a point mass, before any rows are seen."""

import math
import numbers
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.resolve import is_multivariate, resolve_family
from steadyfit.methods import check_choice

MOST_COMPONENTS = 20
COVARIANCES = ("full", "tied", "diagonal")


@dataclass(frozen=True)
class Mixture:
    """Several populations in one sample; pass it to a fit in place of a family.

    Parameters
    ----------
    family : family or list of families
        One family for all the components, or one for each. ``"multivariate_normal"`` takes a table.
    components : "auto" or int
        How many there are. By default BIC chooses, or there is one for each family in the list.
    covariance : "full", "tied" or "diagonal"
        For multivariate normals: each has its own matrix, all share one, or each has no
        correlations.

    Examples
    --------
    >>> Mixture(["weibull", "lognormal"]).components
    2
    """

    family: Any = "normal"
    components: int | str = "auto"
    _: KW_ONLY
    covariance: str = "full"

    def __post_init__(self) -> None:
        count = self.components
        whole = isinstance(count, numbers.Integral) and not isinstance(count, bool)
        if count != "auto" and not (whole and 1 <= int(count) <= MOST_COMPONENTS):
            raise ValueError(
                f"components must be 'auto' or a whole number from 1 to {MOST_COMPONENTS}, not "
                f"{count!r}."
            )
        check_choice("covariance", self.covariance, COVARIANCES)
        if is_multivariate(self.family):
            return
        if self.covariance != "full":
            raise ValueError("covariance applies to multivariate normals. Leave it out.")
        if isinstance(self.family, list | tuple):
            listed = len(self.family)
            if count not in ("auto", listed) or not 1 <= listed <= MOST_COMPONENTS:
                raise ValueError(
                    f"A list gives one family for each component, from 1 to {MOST_COMPONENTS}, but "
                    f"it has {listed} and components is {count!r}."
                )
            object.__setattr__(self, "family", tuple(self.family))
            object.__setattr__(self, "components", listed)
        if len({family.support.discrete for family in self.families}) > 1:
            raise ValueError(
                "A mixture's families must all be for counts, or all continuous. For a point mass "
                "beside a continuous family, use Inflated."
            )

    @property
    def families(self) -> tuple[Family, ...]:
        """The families as they were listed."""
        listed = self.family if isinstance(self.family, tuple) else (self.family,)
        if any(isinstance(one, Mixture | Inflated) or is_multivariate(one) for one in listed):
            raise ValueError(
                "A list of components holds plain families of one column. For point masses as "
                "well, use Inflated(Mixture(...))."
            )
        return tuple(map(resolve_family, listed))


@dataclass(frozen=True)
class Inflated:
    """A family with point masses beside it; pass it to a fit in place of a family.

    Parameters
    ----------
    family : family or Mixture
        What the other rows follow.
    at : float or list of floats
        The values that have a share of their own. ``np.inf`` stands for units that never fail.

    Examples
    --------
    >>> Inflated("poisson").points, Inflated("beta", at=[1, 0]).points
    ((0.0,), (0.0, 1.0))
    """

    family: Any
    at: Any = 0

    def __post_init__(self) -> None:
        if isinstance(self.family, Inflated):
            raise ValueError("For several point masses, list them in one Inflated: at=[0, 1].")
        if is_multivariate(self.body.family):
            raise ValueError("Inflated takes a family of one column.")
        points = self.points
        if np.ndim(self.at):
            object.__setattr__(self, "at", points)
        counted = self.body.families[0].support.discrete
        if counted and any(at < 0 or (at < math.inf and at % 1) for at in points):
            raise ValueError(f"Beside a family of counts, at must be counts too, not {self.at!r}.")

    @property
    def body(self) -> Mixture:
        """What the other rows follow, as a mixture of one component or more."""
        return self.family if isinstance(self.family, Mixture) else Mixture(self.family, 1)

    @property
    def points(self) -> tuple[float, ...]:
        """The values of ``at``, in increasing order."""
        given = np.ravel(np.array(self.at, dtype=object)).tolist()
        if not given or not all(isinstance(at, numbers.Real) and at > -math.inf for at in given):  # type: ignore[operator]
            raise ValueError(f"at must be a number, np.inf or a list of them, not {self.at!r}.")
        return tuple(sorted({float(at) + 0.0 for at in given}))
