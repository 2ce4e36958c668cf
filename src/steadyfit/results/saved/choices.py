"""The saved forms of results that are made of fits: a ranking and a test of location."""

from typing import Any

import numpy as np

from steadyfit.results.ranking import Ranks
from steadyfit.results.saved.base import Given, Saved
from steadyfit.results.saved.fits import LEVELS, SavedFit, SavedMixtureFit
from steadyfit.saving.document import Damaged, Fields


class _OfFits(Saved):
    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        return {"fits": {name: fit.snapshot().fields for name, fit in result.fits.items()}}

    @classmethod
    def code_of(cls, result: Any) -> Given:
        return Given([own for fit in result.fits.values() for own in SavedFit.code_of(fit).family])

    def restore(self, model: Fields, given: Given) -> None:
        fits = model.part("fits")
        self.fits = {name: _member(fits.part(name), given) for name in fits.values}
        if not self.fits:
            raise Damaged("it holds no fit")


def _member(fields: Fields, given: Given) -> SavedFit:
    is_mixture = fields.get("kind", str) == SavedMixtureFit.kind
    return (SavedMixtureFit if is_mixture else SavedFit)(fields, given)


class SavedRanking(_OfFits, Ranks[SavedFit]):
    """A `Ranking` without its rows. Its ``fits`` and its ``best`` are each a `SavedFit`."""

    kind = "ranking"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        return super().describe(result) | {"scores": result.scores}

    def restore(self, model: Fields, given: Given) -> None:
        super().restore(model, given)
        self.scores, self.skipped = model.numbers("scores"), self.facts.get("skipped", dict)


class SavedLocationTest(_OfFits):
    """A `LocationTest` without its rows."""

    kind = "location test"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        intervals = [result.conf_int(level) for level in LEVELS[1:]]
        return super().describe(result) | {"levels": LEVELS[1:], "intervals": intervals}

    def restore(self, model: Fields, given: Given) -> None:
        super().restore(model, given)
        self._levels = model.array("levels", -1)
        self._intervals = model.array("intervals", len(self._levels), 2)
        # To a user, this is the kind of test.
        vars(self)["kind"] = self.facts.get("kind", str)

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """Return the interval at one of the levels that were saved."""
        if not (same := np.isclose(self._levels, level)).any():
            raise ValueError(
                f"A saved test has intervals at the levels {self._levels.tolist()}. For "
                f"{level!r}, test the rows again."
            )
        low, high = self._intervals[same.argmax()].tolist()
        return low, high
