"""The saved forms of results that are made of fits: a ranking and a test of location."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from steadyfit.errors import unknown_name
from steadyfit.results.saved import Given, Saved
from steadyfit.results.saved_fits import LEVELS, SavedFit
from steadyfit.saving.document import Damaged, Fields


class _OfFits(Saved):
    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        return {"fits": {name: fit.snapshot().fields for name, fit in result.fits.items()}}

    @classmethod
    def code_of(cls, result: Any) -> Given:
        return Given([SavedFit.code_of(fit).family for fit in result.fits.values()])

    def restore(self, model: Fields, given: Given) -> None:
        fits = model.part("fits")
        self.fits = {name: SavedFit(fits.part(name), given) for name in fits.values}
        if not self.fits:
            raise Damaged("it holds no fit")


class SavedRanking(_OfFits):
    """A `Ranking` without its rows. Its ``fits`` and its ``best`` are each a `SavedFit`."""

    kind = "ranking"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        return super().describe(result) | {"scores": result.scores}

    def restore(self, model: Fields, given: Given) -> None:
        super().restore(model, given)
        self.families, self.scores = tuple(self.fits), model.numbers("scores")
        self.best = self.fits[self.families[0]]

    def __len__(self) -> int:
        return len(self.fits)

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __getitem__(self, family: str) -> SavedFit:
        if family not in self.fits:
            raise KeyError(unknown_name("family", family, self.fits))
        return self.fits[family]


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
