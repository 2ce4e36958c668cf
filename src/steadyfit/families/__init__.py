"""The built-in families. A new one is a file in this folder and an entry in ``FAMILIES``."""

from steadyfit.errors import unknown_name
from steadyfit.families.base import Family
from steadyfit.families.exponential import Exponential
from steadyfit.families.gamma import Gamma
from steadyfit.families.gumbel import Gumbel
from steadyfit.families.logistic import Logistic
from steadyfit.families.loglogistic import Loglogistic
from steadyfit.families.lognormal import Lognormal
from steadyfit.families.normal import Normal
from steadyfit.families.pareto import Pareto
from steadyfit.families.poisson import Poisson
from steadyfit.families.weibull import Weibull

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Normal(),
        Lognormal(),
        Exponential(),
        Gamma(),
        Weibull(),
        Logistic(),
        Loglogistic(),
        Gumbel(),
        Pareto(),
        Poisson(),
    )
}


def find_family(family: str | Family) -> Family:
    """Return the family of this name, in any letter case."""
    if isinstance(family, Family):
        return family
    key = str(family).strip().lower().replace("-", "_").replace(" ", "_")
    if key not in FAMILIES:
        raise ValueError(unknown_name("family", family, FAMILIES))
    return FAMILIES[key]
