"""The estimation methods and their options."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from steadyfit.errors import unknown_name
from steadyfit.voice import option, say, setting

STRATEGIES = ("efficiency", "windham", "bootstrap")


@dataclass(frozen=True)
class MLq:
    """Maximum Lq-likelihood (Ferrari 2008), in which each row counts by a power of its density.

    Parameters
    ----------
    q : float or str
        Any number above 0. Lower values discount unlikely rows more, 1 is maximum likelihood,
        and values above 1 amplify outliers. ``"auto"`` sets the junk aside and fits the other
        rows at a q that is 1 unless one of them is in doubt.
        ``"efficiency"``, ``"windham"`` and ``"bootstrap"`` are Ferrari's three strategies; each
        judges the raw estimator, as he does.
    tail : "real" or "junk"
        With ``q="auto"``, what to make of a long tail that the family lacks. By default it is
        real and keeps its say. ``"junk"`` asks for the core alone.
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
    tail: str = "real"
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
            if 0 < abs(self.q - 1) < 1e-9:
                # The objective divides by 1 − q, which here is only rounding error.
                object.__setattr__(self, "q", 1.0)
        check_choice("tail", self.tail, ("real", "junk"))
        if self.tail == "junk" and self.q != "auto":
            raise ValueError(
                f"{option('tail')} applies where q is chosen from the data. Leave out one of them."
            )
        check_flag("corrected", self.corrected)
        if self.transform not in ("auto", None):
            raise ValueError(f"transform must be 'auto' or None, not {self.transform!r}.")
        check_choice("start", self.start, ("robust", "mle"))
        if self.q == "auto" and not self.corrected:
            raise ValueError(
                f"{option('q', 'auto')} compares corrected estimates. With "
                f"{say('corrected=False', '--raw')}, give q as a number "
                f"or as one of {', '.join(map(repr, STRATEGIES))}."
            )
        if self.grid is not None:
            if self.q != "windham" or not len(self.grid):
                raise ValueError("grid lists values for q='windham' to compare; leave it out here.")
            for q in self.grid:
                check_positive("Each q in grid", q)
            object.__setattr__(self, "grid", tuple(map(float, self.grid)))

    @property
    def sets_aside(self) -> bool:
        """Whether junk is found and left out before the fit."""
        return self.q == "auto"

    @property
    def resists(self) -> bool:
        """Whether unlikely rows may lose their say."""
        return isinstance(self.q, str) or self.q < 1

    def describe(self, q: float) -> str:
        """Return the method in a few words, given the q that it came to."""
        if self.q == 1:
            return "maximum likelihood (q = 1)"
        chosen = ", on the rows that are kept" if self.q == "auto" else f", by {self.q!r}"
        origin = chosen if isinstance(self.q, str) else ""
        return f"{'' if self.corrected else 'raw '}maximum Lq-likelihood, q = {q:.4g}{origin}"


@dataclass(frozen=True, kw_only=True)
class Hellinger:
    """Minimum Hellinger distance from a density estimate (Beran 1977; Pak 2006).

    Positive families are fitted on log x, and widths are then in units of log x. Counts are
    fitted by their frequencies and take no option but ``smooth_model``.

    Parameters
    ----------
    density : "kernel", "histogram" or "mixed"
        The density estimate. Pak's mixture gives the histogram the weight ``alpha``.
    kernel : "gaussian" or "epanechnikov"
        The bandwidth is the standard deviation of the first and the half-width of the second.
    bandwidth, bin_width : float, "normal" or "plug-in"
        ``"normal"`` is the normal reference rule on the MAD; with ``smooth_model`` the kernel
        narrows for a steep tail or for much far junk. ``"plug-in"`` estimates the
        density's roughness as Sheather and Jones (1991) do.
    alpha : float, "amise" or "search"
        From 0 to 1, or Pak's optimum, or the weight at which the distance is least.
    smooth_model : bool
        Smooth the model as the data are smoothed, which removes the bias in scale. If no width
        is a number, the bias from the estimate's noise is removed too. For counts, halve the
        weight of empty cells. False gives the estimators as the papers print them.
    bin_edge : float, optional
        Where one bin ends. By default a bin is centred on the median.

    Examples
    --------
    >>> Hellinger(density="mixed", alpha=0.5).alpha
    0.5
    """

    density: str = "kernel"
    kernel: str = "gaussian"
    bandwidth: float | str = "normal"
    bin_width: float | str = "normal"
    alpha: float | str = "amise"
    smooth_model: bool = True
    bin_edge: float | None = None
    tail: ClassVar[str] = "real"
    resists: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_choice("density", self.density, tuple(_OPTIONS_UNUSED_BY))
        check_choice("kernel", self.kernel, ("gaussian", "epanechnikov"))
        for name, width in (("bandwidth", self.bandwidth), ("bin_width", self.bin_width)):
            if isinstance(width, str):
                check_choice(f"rule for {name}", width, ("normal", "plug-in"))
            else:
                check_positive(name, width, "or 'normal' or 'plug-in'")
        if isinstance(self.alpha, str):
            check_choice("rule for alpha", self.alpha, ("amise", "search"))
        elif not (isinstance(self.alpha, numbers.Real) and 0 <= self.alpha <= 1):
            raise ValueError(f"alpha must lie from 0 to 1, not {self.alpha!r}.")
        check_flag("smooth_model", self.smooth_model)
        edge = self.bin_edge
        if edge is not None and not (isinstance(edge, numbers.Real) and math.isfinite(edge)):
            raise ValueError(f"bin_edge must be a finite number, not {edge!r}.")
        for name in _OPTIONS_UNUSED_BY[self.density]:
            if getattr(self, name) != getattr(Hellinger, name):
                raise ValueError(
                    f"{name} has no effect with {setting('density', self.density)}. Leave it "
                    f"out, or use {setting('density', 'mixed')}."
                )

    @property
    def sets_aside(self) -> bool:
        """Whether junk is left out first: not by the papers' estimators, nor at a given width."""
        by_rule = isinstance(self.bandwidth, str) and isinstance(self.bin_width, str)
        return self.smooth_model and by_rule


Method = MLq | Hellinger
_OPTIONS_UNUSED_BY = {
    "kernel": ("bin_width", "bin_edge", "alpha"),
    "histogram": ("kernel", "bandwidth", "alpha"),
    "mixed": (),
}


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(unknown_name(name, value, choices))


def check_flag(name: str, value: object) -> None:
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def check_positive(name: str, value: object, alternative: str = "") -> None:
    number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (number and 0 < float(value) < math.inf):  # type: ignore[arg-type]
        allowed = f"a finite number above 0 {alternative}".strip()
        raise ValueError(f"{name} must be {allowed}, not {value!r}.")
