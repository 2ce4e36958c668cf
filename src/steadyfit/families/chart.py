"""What a family declares so that a search can hold the ends of its support beside the rows."""

from typing import Protocol

from steadyfit.numerics import Array


class Chart(Protocol):
    """The ends of the support as coordinates, each in place of one fitted parameter.

    Arrays of ends have the lower one in the first row and the upper one in the second.
    """

    @property
    def free(self) -> list[int]:
        """The rows of ``theta`` that are fitted."""

    @property
    def rows(self) -> list[int]:
        """The rows of ``theta`` that give way: the first to one end, and both to two."""

    @property
    def follows_ridge(self) -> bool:
        """Whether the bulk stays in place when an end moves, however far off that end is."""

    def ends(self, theta: Array) -> Array:
        """Return the working values of the ends that move; infinite for the others."""

    def moved(self, theta: Array, sides: list[int], ends: Array) -> Array:
        """Return ``theta`` with the ends of these sides at these working values."""

    def spread(self, theta: Array) -> Array:
        """Return the interquartile range, roughly."""

    def powers(self, theta: Array) -> Array:
        """Return the power of the distance from each end that the density follows beside it."""
