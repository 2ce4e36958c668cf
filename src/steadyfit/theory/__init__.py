"""The quantities of Ferrari's (2008) and Pak's (2006) papers, for any distribution.

Divergences and entropies take *distributions*: frozen ``scipy.stats`` distributions, such as a
fit's ``dist``, or lists of probabilities. The large-sample results take a family, as `fit` does,
and its true parameters by name. Numbers in brackets are Ferrari's equations.
"""

from steadyfit.theory.density_error import amise, amise_optimum
from steadyfit.theory.divergences import (
    escort,
    hellinger,
    kullback_leibler,
    neyman_chi2,
    pearson_chi2,
    power_divergence,
    q_entropy,
    q_log,
)
from steadyfit.theory.large_samples import (
    asymptotic_cov,
    best_q,
    j_and_k,
    raw_target,
    relative_efficiency,
)

__all__ = [
    "amise",
    "amise_optimum",
    "asymptotic_cov",
    "best_q",
    "escort",
    "hellinger",
    "j_and_k",
    "kullback_leibler",
    "neyman_chi2",
    "pearson_chi2",
    "power_divergence",
    "q_entropy",
    "q_log",
    "raw_target",
    "relative_efficiency",
]
