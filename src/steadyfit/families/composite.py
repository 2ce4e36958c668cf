"""What a user asks for with a mixture or a point mass, before any rows are seen."""

import math
import numbers
import re
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.resolve import is_multivariate, resolve_family
from steadyfit.methods import check_choice
from steadyfit.voice import option

MOST_COMPONENTS = 20
COVARIANCES = ("full", "tied", "diagonal")
_TERM = r"(?:(\d{1,4}) +)?(?:(full|tied|diagonal) +)?(.+?)( +mixture)?"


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


def resolve_model(family: Any, *, shift: bool = False) -> Family | Mixture | Inflated:
    """Return a family, a mixture or an inflated family, from an object or from its name.

    A name is such as a fit's own: ``"2 normal"``, ``"weibull + lognormal"`` or
    ``"poisson + mass at 0"``. ``"normal mixture"`` leaves the number to be chosen.

    >>> resolve_model("2 gamma + mass at 0 and 100")
    Inflated(family=Mixture(family='gamma', components=2, covariance='full'), at=(0.0, 100.0))
    """
    model = _parsed(family) if isinstance(family, str) else family
    if not isinstance(model, Mixture | Inflated):
        return resolve_family(family, shift=shift)
    if shift:
        raise ValueError(f"{option('shift', True)} does not apply to mixtures or point masses.")
    return model


def is_table_mixture(family: Any) -> bool:
    """Return whether a family, or its name, is a mixture of multivariate normals."""
    model = _parsed(family) if isinstance(family, str) else family
    return isinstance(model, Mixture) and is_multivariate(model.family)


def _parsed(name: str) -> Mixture | Inflated | None:
    body, *masses = re.split(r"\+\s*mass at", name.strip().lower())
    if masses:
        words = re.split(r"\band\b", " and ".join(masses))
        try:
            at = [float(word) for word in words]
        except ValueError:
            raise ValueError(
                f"'mass at' needs a number or inf, as in 'mass at 0': {name!r}."
            ) from None
        return Inflated(_parsed(body) or body.strip(), at)
    terms = [re.fullmatch(_TERM, term.strip()) for term in body.split("+")]
    if not all(terms):
        return None
    (count, kind, family, mixture), *others = (term.groups() for term in terms if term)
    if not others:
        if not (count or mixture):
            return None
        return Mixture(family, int(count) if count else "auto", covariance=kind or "full")
    each = [(min(int(term[1] or 1), MOST_COMPONENTS + 1), term[3]) for term in terms if term]
    return Mixture([family for count, family in each for _ in range(count)])
