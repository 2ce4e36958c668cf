"""How a family's parameters follow from a linear predictor η and a dispersion φ."""

from abc import ABC, abstractmethod

import numpy as np

from steadyfit.errors import unknown_name
from steadyfit.families import FAMILIES, find_family
from steadyfit.families.base import Family
from steadyfit.families.support import PROBABILITY
from steadyfit.numerics import Array, Real


class Response(ABC):
    """A family with a link. φ is on the scale of its row of the family's ``theta``."""

    family: Family
    link = "log"
    dispersion: str | None = None
    # The change in the family's ``theta``, a row for each of its rows, by η and by φ.
    directions: tuple[tuple[float, ...], ...] = ((1.0,),)
    has_trials = False

    @abstractmethod
    def theta(self, eta: Array, phi: Real, trials: Real) -> Array: ...

    def mean(self, eta: Array, trials: Real) -> Array:
        return np.exp(eta)

    def linearised(self, y: Array, trials: Real) -> Array:
        """Return working values on the scale of η, for a start by linear regression."""
        return y

    def phi_for(self, spread: Array, eta: Array) -> Array:
        """Return a guess at φ from the spread of the linearised residuals."""
        return np.zeros_like(spread)

    def eta_unit(self, phi: Array) -> Array:
        return np.ones_like(phi)

    def working_sd(self, phi: Array) -> Array:
        """Return about how far working values scatter, where η only shifts them."""
        return self.eta_unit(phi)

    @property
    def long_tailed(self) -> "Response | None":
        """The response with the same mean whose counts may have a tail of any length."""
        return None

    def named_dispersion(self, phi: Array, inflation: float = 1.0) -> Array:
        """Return the family's own parameter, with the variance multiplied by ``inflation``."""
        return np.exp(phi)

    @property
    def shifts(self) -> bool:
        """Whether η only shifts the working value, so that all rows share one shape."""
        return not self.family.support.discrete


class Normal(Response):
    family, link, dispersion = FAMILIES["normal"], "identity", "sd"
    directions = ((1.0, 0.0), (0.0, 1.0))

    def theta(self, eta: Array, phi: Real, trials: Real) -> Array:
        return np.array(np.broadcast_arrays(eta, phi))

    def mean(self, eta: Array, trials: Real) -> Array:
        return eta

    def phi_for(self, spread: Array, eta: Array) -> Array:
        return np.log(spread)

    def eta_unit(self, phi: Array) -> Array:
        return np.exp(phi)

    def named_dispersion(self, phi: Array, inflation: float = 1.0) -> Array:
        return np.exp(phi) * inflation**0.5


class Exponential(Response):
    family, directions = FAMILIES["exponential"], ((-1.0,),)

    def theta(self, eta: Array, phi: Real, trials: Real) -> Array:
        return -eta[None]


class Gamma(Response):
    family, dispersion = FAMILIES["gamma"], "shape"
    directions = ((0.0, 1.0), (1.0, -1.0))

    def theta(self, eta: Array, phi: Real, trials: Real) -> Array:
        return np.array(np.broadcast_arrays(phi, eta - phi))

    def phi_for(self, spread: Array, eta: Array) -> Array:
        # Beyond a shape of 1e12, rounding error would pass for spread.
        return np.log(np.maximum(spread, 1e-6) ** -2 + 0.6 / (spread + 0.9))

    def named_dispersion(self, phi: Array, inflation: float = 1.0) -> Array:
        return np.exp(phi) / inflation

    def working_sd(self, phi: Array) -> Array:
        return np.exp(-phi / 2)


class Poisson(Response):
    family = FAMILIES["poisson"]

    def theta(self, eta: Array, phi: Real, trials: Real) -> Array:
        return eta[None]

    def linearised(self, y: Array, trials: Real) -> Array:
        return np.log(y + 0.4)

    @property
    def long_tailed(self) -> Response:
        return _RESPONSES["negative_binomial"]


class NegativeBinomial(Poisson):
    family, dispersion = FAMILIES["negative_binomial"], "size"
    directions = ((1.0, 0.0), (0.0, 1.0))

    def theta(self, eta: Array, phi: Real, trials: Real) -> Array:
        return np.array(np.broadcast_arrays(eta, phi))

    def phi_for(self, spread: Array, eta: Array) -> Array:
        poisson = np.minimum(np.exp(-np.median(eta, axis=-1)), 1.0)
        return np.log1p(np.maximum(spread**2 - poisson, 0.3 * poisson))

    def named_dispersion(self, phi: Array, inflation: float = 1.0) -> Array:
        return self.family.parameters["size"].inverse(phi)


class Binomial(Response):
    family, link, has_trials = FAMILIES["binomial"], "logit", True
    directions = ((0.0,), (1.0,))

    def theta(self, eta: Array, phi: Real, trials: Real) -> Array:
        return np.array(np.broadcast_arrays(trials, eta))

    def mean(self, eta: Array, trials: Real) -> Array:
        return trials * PROBABILITY.inverse(eta)

    def linearised(self, y: Array, trials: Real) -> Array:
        # This margin puts a 0 or a 1 at ∓2, where the first step of reweighting would.
        return np.log((y + 0.16) / (trials - y + 0.16))


_RESPONSES = {
    response.family.name: response
    for response in (Normal(), Exponential(), Gamma(), Poisson(), NegativeBinomial(), Binomial())
}


def find_response(family: object) -> Response:
    try:
        name = find_family(str(family)).name
    except ValueError:
        name = str(family)
    if name not in _RESPONSES:
        hint = {
            "logistic": " For logistic regression, use 'binomial'.",
            "lognormal": " For a lognormal response, use 'normal' with log(y).",
        }.get(name, "")
        raise ValueError(unknown_name("regression family", family, _RESPONSES) + hint)
    return _RESPONSES[name]
