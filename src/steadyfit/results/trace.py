"""The result of the reweighting algorithm."""

from dataclasses import dataclass

import numpy as np

from steadyfit.display import Printable, Summary, plural
from steadyfit.numerics import Array

_STEPS_SHOWN = 5


@dataclass(frozen=True, repr=False, eq=False)
class Trace(Printable):
    """The steps of Ferrari's reweighting algorithm.

    Attributes
    ----------
    q : float
    iterates : dict of ndarray
        Each parameter's value at the start and after each step.
    rate : float
        The factor by which a plain step shrinks the error near the end: ``|1 − q|`` at the model.
        Plain reweighting diverges when it exceeds 1.
    converged : bool
    damped : bool
        Whether any step was shortened. For q > 1 the change in the weights is scaled by
        1/(1 + rate) at rates above 0.9, and halved until it gains.
    """

    q: float
    iterates: dict[str, Array]
    rate: float
    converged: bool
    damped: bool

    @property
    def params(self) -> dict[str, float]:
        """The last iterate: the raw estimate, if the algorithm converged."""
        return {name: float(values[-1]) for name, values in self.iterates.items()}

    @property
    def steps(self) -> int:
        return len(next(iter(self.iterates.values()))) - 1

    @property
    def observed_rate(self) -> float:
        """The last step's length over that of the one before: equation (5.12)."""
        if self.steps < 2:
            return 0.0
        before, last = np.hypot.reduce(np.abs(np.diff(list(self.iterates.values()))))[-2:]
        return float(last / before)

    def summary(self) -> Summary:
        shown = sorted({*range(min(self.steps, _STEPS_SHOWN)), self.steps})
        rows = [[str(i), *(f"{values[i]:.8g}" for values in self.iterates.values())] for i in shown]
        outcome = "converged" if self.converged else "DID NOT CONVERGE"
        title = f"Reweighting at q = {self.q:g} {outcome} in {plural(self.steps, 'step')}"
        remark = f"Convergence rate {self.rate:.4g}{'; steps were damped' if self.damped else ''}."
        return Summary(title, ["step", *self.iterates], rows, [remark])
