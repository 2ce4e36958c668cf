"""The estimation methods and their options."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from steadyfit.errors import unknown_name

STRATEGIES = ("efficiency", "windham", "bootstrap")


@dataclass(frozen=True)
class MLq:
    """Maximum Lq-likelihood (Ferrari 2008), in which each row counts by a power of its density.

    Parameters
    ----------
    q : float or str
        Any number above 0. Lower values discount unlikely rows more, 1 is maximum likelihood,
        and values above 1 amplify outliers. ``"auto"`` picks the q ≤ 1 of least estimated error.
        ``"efficiency"``, ``"windham"`` and ``"bootstrap"`` are Ferrari's three strategies; each
        judges the raw estimator, as he does.
    corrected : bool
        Remove the bias of the raw estimator, whose normal variance tends to q·σ².
    transform : "auto" or None
        With ``"auto"``, corrected fits weight positive data by the density of log x, so that
        tiny values cannot take all the weight. ``None`` is the paper's form.
    start : "robust" or "mle"
        Where the search for a local optimum begins. The paper's ``"mle"`` falls to a far cluster.
    grid : sequence of float, optional
        The values that ``"windham"`` compares; by default 0.50, 0.51, …, 1.10.
    rng : int
        Seeds ``"bootstrap"``.

    Examples
    --------
    >>> MLq(0.83, corrected=False).q
    0.83
    """

    q: float | str = "auto"
    _: KW_ONLY
    corrected: bool = True
    transform: str | None = "auto"
    start: str = "robust"
    grid: Sequence[float] | None = None
    rng: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.q, str):
            check_choice("strategy for q", self.q, ("auto", *STRATEGIES))
        else:
            check_positive("q", self.q, "or 'auto'")
        check_flag("corrected", self.corrected)
        if self.transform not in ("auto", None):
            raise ValueError(f"transform must be 'auto' or None, not {self.transform!r}.")
        check_choice("start", self.start, ("robust", "mle"))
        if self.q == "auto" and not self.corrected:
            raise ValueError(
                "q='auto' compares corrected estimates. With corrected=False, give q as a number "
                f"or as one of {', '.join(map(repr, STRATEGIES))}."
            )
        if self.grid is not None:
            if self.q != "windham" or not len(self.grid):
                raise ValueError("grid lists values for q='windham' to compare; leave it out here.")
            for q in self.grid:
                check_positive("Each q in grid", q)
            object.__setattr__(self, "grid", tuple(map(float, self.grid)))


def check_choice(option: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(unknown_name(option, value, choices))


def check_flag(option: str, value: object) -> None:
    if value not in (True, False):
        raise ValueError(f"{option} must be True or False, not {value!r}.")


def check_positive(option: str, value: object, alternative: str = "") -> None:
    number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (number and 0 < float(value) < math.inf):  # type: ignore[arg-type]
        allowed = f"a finite number above 0 {alternative}".strip()
        raise ValueError(f"{option} must be {allowed}, not {value!r}.")
