"""What a family declares so that its parameters can follow linear predictors."""

from typing import NamedTuple


class Predictors(NamedTuple):
    """The first predictor, η, gives the mean through ``link``. The rest are the ``others``."""

    link: str
    # The change in each row of the family's ``theta`` by each predictor.
    directions: tuple[tuple[int, ...], ...]
    # Each of these parameters keeps the link that the family gives it.
    others: tuple[str, ...] = ()
    # Whether the first row of ``theta`` is a known number of trials.
    has_trials: bool = False
    # The family with the same link to try where this one's tail is too short.
    longer_tail: str | None = None
