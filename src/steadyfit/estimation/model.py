"""What the driver asks of a model."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from steadyfit.estimation.estimates import Estimates
from steadyfit.inference.scores import Scores
from steadyfit.methods import Method
from steadyfit.numerics import Array


class Climb(NamedTuple):
    """Rough maxima of the Lq-likelihood, one sample a column."""

    theta: Array
    sound: Array  # whether each is a maximum that describes most of its rows
    # What else a model with one sample needs for its scores, such as the fit's own error.
    context: Any = None

    def take(self, samples: Array) -> "Climb":
        if len(samples) == len(self.sound):
            return self
        return Climb(self.theta[:, samples], self.sound[samples], self.context)

    def updated(self, samples: Array, other: "Climb") -> "Climb":
        """Return the fits with those of some samples replaced."""
        if len(samples) in (0, len(self.sound)):
            return other if len(samples) else self
        theta, sound = self.theta.copy(), self.sound.copy()
        theta[:, samples], sound[samples] = other.theta, other.sound
        return Climb(theta, sound)


class Model(ABC):
    """Something to fit, bound to a batch of samples. ``theta`` has one sample a column."""

    method: Method
    # How many parameters are fitted.
    size: int
    # False if no parameter follows the spread of the rows, as in a Poisson.
    has_scale = True
    # True if a free tail or end can make room for rows that the pilot took for junk.
    flexible = False
    # How often the rows are judged again by the plain fit to those that were kept. A pilot with
    # many parameters fits its own rows too well and the others too badly.
    rounds = 0
    # True if some rows need such a round even where no score is a surprise.
    has_suspects = False
    # The firmest weights that the family can bear.
    most_gamma = np.inf
    # True if the rows are only some of those to be fitted.
    is_subsample = False
    # True if they are a bootstrap's resample, for which a rougher fit will do.
    is_resample = False
    # Where `keeping` cut each sample, in whatever terms the model flags rows by.
    limits: Array | None = None

    @property
    @abstractmethod
    def events(self) -> Array:
        """How many rows of each sample tell of the parameters; a censored one hardly does."""

    @property
    def cost(self) -> float:
        """How many parameters the events must pay for before the pilot may be firm."""
        return max(self.size, 2)

    @property
    def df(self) -> Array:
        """The degrees of freedom on which the scores of a fit are to be read."""
        return np.maximum(self.events - self.size, 1.0)

    @property
    def rough(self) -> Self:
        """The model on few enough rows to search on."""
        return self

    def take(self, samples: Array) -> Self:
        """Return the model on some of its samples. One with a single sample need not."""
        return self

    @abstractmethod
    def start(self) -> Array:
        """Return a deterministic guess that survives nearly half of the rows being junk.

        A model with one sample may return rival guesses, one a column.
        """

    @abstractmethod
    def climb(self, gamma: Array, start: Array) -> Climb:
        """Return a rough fit that weights each row by its density to the power ``gamma``.

        Where none is sound, return the start.
        """

    @abstractmethod
    def scores(self, fit: Climb) -> Scores:
        """Return the normal scores of the rows."""

    @abstractmethod
    def keeping(self, fit: Climb, cuts: Array) -> Self:
        """Return the model without the rows whose scores lie outside the ``cuts``."""

    @abstractmethod
    def finish(self, q: Array | None, start: Array | None) -> Estimates:
        """Return the method's fit; by default at its own q and start."""

    @abstractmethod
    def depth(self, theta: Array) -> Array:
        """Return how far the least likely row's log density lies below the likeliest's."""

    def log_likelihood(self, theta: Array) -> Array:
        """Return the log likelihood of the rows. Only a flexible model must."""
        raise NotImplementedError

    def with_unheard(self) -> Self:
        """Return the model with the rows again that only a fit that hears them can judge."""
        return self

    def dispersion(self, fit: Climb) -> Array:
        """Return how many times as much the rows vary as a plain fit with no scale allows."""
        return np.ones(len(fit.sound))

    def reference(self, fits: Estimates) -> Climb:
        """Return finished fits in the form that `scores` takes."""
        return Climb(fits.theta, fits.found)

    def check(self, fits: Estimates) -> None:  # noqa: B027
        """Give a status to fits that do not describe these rows. Estimates never change."""
