"""The built-in families. A new one is a file in this folder and an entry in ``FAMILIES``."""

from steadyfit.errors import unknown_name
from steadyfit.families.base import Family
from steadyfit.families.beta import Beta
from steadyfit.families.binomial import Binomial
from steadyfit.families.exponential import Exponential
from steadyfit.families.gamma import Gamma
from steadyfit.families.generalised_gamma import GeneralisedGamma
from steadyfit.families.genpareto import GeneralisedPareto
from steadyfit.families.geometric import Geometric
from steadyfit.families.gev import GeneralisedExtremeValue
from steadyfit.families.gumbel import Gumbel
from steadyfit.families.inverse_gaussian import InverseGaussian
from steadyfit.families.laplace import Laplace
from steadyfit.families.logistic import Logistic
from steadyfit.families.loglogistic import Loglogistic
from steadyfit.families.lognormal import Lognormal
from steadyfit.families.negative_binomial import NegativeBinomial
from steadyfit.families.normal import Normal
from steadyfit.families.pareto import Pareto
from steadyfit.families.pearson_iii import LogPearsonIII, PearsonIII
from steadyfit.families.poisson import Poisson
from steadyfit.families.sinh_arcsinh import SinhArcsinh
from steadyfit.families.student_t import StudentT
from steadyfit.families.von_mises import VonMises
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
        Laplace(),
        StudentT(),
        GeneralisedExtremeValue(),
        GeneralisedPareto(),
        Pareto(),
        InverseGaussian(),
        Beta(),
        Poisson(),
        Binomial(),
        NegativeBinomial(),
        Geometric(),
    )
}
# These are slower to fit, so they have no place in a plain ranking unless they are named.
FLEXIBLE: dict[str, Family] = {
    family.name: family
    for family in (SinhArcsinh(), GeneralisedGamma(), PearsonIII(), LogPearsonIII(), VonMises())
}
# No alias is the name of a distribution in ``scipy.stats``, whose parameters are different.
_ALIASES = {
    "gaussian": "normal",
    "log_normal": "lognormal",
    "log_logistic": "loglogistic",
    "double_exponential": "laplace",
    "student": "student_t",
    "students_t": "student_t",
    "student's_t": "student_t",
    "generalised_extreme_value": "gev",
    "generalized_extreme_value": "gev",
    "gpd": "genpareto",
    "generalised_pareto": "genpareto",
    "generalized_pareto": "genpareto",
    "inverse_normal": "inverse_gaussian",
    "negbin": "negative_binomial",
    "shash": "sinh_arcsinh",
    "generalized_gamma": "generalised_gamma",
    "pearson_3": "pearson_iii",
    "log_pearson3": "log_pearson_iii",
    "log_pearson_3": "log_pearson_iii",
    "lp3": "log_pearson_iii",
}


def find_family(family: str | Family) -> Family:
    """Return the family of this name, in any letter case."""
    if isinstance(family, Family):
        return family
    key = str(family).strip().lower().replace("-", "_").replace(" ", "_")
    key = _ALIASES.get(key, key)
    if key not in FAMILIES and key not in FLEXIBLE:
        raise ValueError(unknown_name("family", family, FAMILIES | FLEXIBLE))
    return FAMILIES.get(key) or FLEXIBLE[key]
