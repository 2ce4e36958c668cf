"""The fit of a table with its rows: what it makes of each, and of resamples of them."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from steadyfit.data.block import Block, Kind, join
from steadyfit.data.source import InMemory
from steadyfit.errors import DataError, FitError
from steadyfit.estimation.estimates import Estimates
from steadyfit.models.table import TableModel
from steadyfit.numerics import Array

M = TypeVar("M", bound=TableModel)
_OUTLIERS_KEPT = 8


@dataclass(frozen=True, eq=False)
class FittedTable(Generic[M]):
    model: M  # on the rows that the estimate rests on
    judged: M  # on the rows that are not outliers
    estimates: Estimates

    @property
    def n_outliers(self) -> int:
        return self.judged.rows.junk + self.judged.rows.impossible

    def flags(self) -> Any:
        return self.judged.source.each(_flagged)

    @functools.cached_property
    def first_outliers(self) -> list[int]:
        """The places of the first few outliers."""
        return self.judged.source.fold(_first_flagged, _merge_flagged)[1].tolist()

    @functools.cached_property
    def weigh(self) -> Callable[[Block], Array]:
        """Maps a block of ``judged`` to each row's say, from 0 (ignored, or missing) to 1."""
        weigher = self.model.log_weigher(self.estimates)
        logs = functools.partial(_log_weights, weigher, self.model.method.sets_aside)
        greatest = self.judged.source.total(functools.partial(_greatest, logs), np.maximum)
        return functools.partial(_weights, logs, float(greatest[0]))

    def contamination(self) -> float:
        """Return the share of junk: the rows that the fit leaves unexplained, or flags if more."""
        rows = self.judged.rows
        unexplained = (1 - self.estimates.inlier_fraction[0]) * (rows.kept + rows.junk)
        return float(max(unexplained, rows.junk) + rows.impossible) / rows.n

    def cutoff(self, size: Callable[[Block], Array], least: float) -> float:
        """Return a ``size`` that no kept row exceeds; near ``least``, if outliers leave room."""
        largest, smallest = self.judged.source.total(functools.partial(_around, size), np.maximum)
        return float(max(largest, min(least, (largest - smallest) / 2)))

    def resampler(
        self, named: Callable[[Estimates], dict[str, float]]
    ) -> Callable[[np.random.Generator], dict[str, float] | None]:
        """Return a function that fits a resample of the rows at the same q; None if it cannot."""
        model, fits = self.model, self.estimates
        if not isinstance(model.source, InMemory):
            raise ValueError("The bootstrap needs the rows in memory. Use the fit's own intervals.")
        rows = join(model.source.pieces)
        rows = rows.take(np.flatnonzero(rows.mass > 0))
        n = rows.counts.sum()

        labels, cluster = np.unique(rows.clusters.ravel(), return_inverse=True)

        def counts(rng: np.random.Generator) -> Array:
            if size := len(labels):
                return rows.counts * rng.multinomial(size, np.full(size, 1 / size))[cluster]
            return rng.multinomial(round(n), rows.counts / n).astype(float)

        def refit(rng: np.random.Generator) -> dict[str, float] | None:
            drawn = rows._replace(counts=counts(rng))
            other = model.on(InMemory([drawn]), drawn)
            other.is_resample = True
            try:
                return named(other.finish(fits.tuning[0], fits.theta))
            except (DataError, FitError):
                return None

        return refit


def _around(size: Callable[[Block], Array], block: Block) -> Array:
    sizes = np.array([[1.0], [-1.0]]) * size(block)
    kinds = np.array([block.kind == Kind.KEPT, block.kind == Kind.JUNK])
    return sizes.max(axis=1, where=kinds, initial=-np.inf)


def _flagged(block: Block) -> Array:
    return block.flagged


def _first_flagged(block: Block) -> tuple[int, Array]:
    return block.size, np.flatnonzero(block.flagged & (block.counts > 0))[:_OUTLIERS_KEPT].copy()


def _merge_flagged(parts: Iterable[tuple[int, Array]]) -> tuple[int, Array]:
    before, places = 0, []
    for size, first in parts:
        places.append(before + first)
        before += size
    return before, np.concatenate(places)[:_OUTLIERS_KEPT]


def _log_weights(weigher: Callable[[Block], Array], sets_aside: bool, block: Block) -> Array:
    counted = block.kind == Kind.KEPT if sets_aside else block.usable
    return np.where(counted, weigher(block), -np.inf)


def _greatest(logs: Callable[[Block], Array], block: Block) -> Array:
    return logs(block).max(initial=-np.inf, keepdims=True)


def _weights(logs: Callable[[Block], Array], greatest: float, block: Block) -> Array:
    return np.exp(logs(block) - greatest)
