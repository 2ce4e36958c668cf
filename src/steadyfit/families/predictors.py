"""What a family declares so that its parameters can follow linear predictors."""

from typing import Any, NamedTuple

from steadyfit.families.support import Bound


class Predictors(NamedTuple):
    """The first predictor, η, gives the ``quantity`` through ``link``. The rest are ``others``."""

    link: str
    # The change in each row of the family's ``theta`` by each predictor.
    directions: tuple[tuple[int, ...], ...]
    # Each of these parameters keeps the link that the family gives it.
    others: tuple[str, ...] = ()
    # Whether the first row of ``theta`` is a known number of trials.
    has_trials: bool = False
    # The family to try where this one's tail is too short.
    longer_tail: str | None = None
    quantity: str = "mean"
    # False if η changes the shape of a continuous working value, as well as its place.
    keeps_shape: bool = True
    # The first of the others is reported times n/(n − p) to this power, as is the custom.
    correction: float = 0.0
    # Bounds that hold in the search for junk alone.
    pilot_bounds: tuple[Bound, ...] = ()
    # The same family in other parameters, if its own cannot follow the predictors.
    form: Any = None
