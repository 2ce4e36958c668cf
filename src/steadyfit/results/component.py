"""One part of a mixture."""

from typing import Any, NamedTuple

from steadyfit.results.frames import plain_values

POINT_MASS = "point mass"


class Component(NamedTuple):
    """One part of a mixture. A point mass has the family ``"point mass"`` and one value, ``at``."""

    share: float
    family: str
    params: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Return the component as plain values that JSON can hold."""
        return {"share": self.share, "family": self.family, "params": plain_values(self.params)}
