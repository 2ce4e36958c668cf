"""The saved form of one variable's fit or mixture, and of the fits of groups."""

import functools
from typing import Any, NamedTuple

import numpy as np

from steadyfit.data.labels import object_array
from steadyfit.display import group_name, number
from steadyfit.errors import FitError
from steadyfit.inference.covariance import critical_value
from steadyfit.inference.drift import SLICES
from steadyfit.models.variable import errors
from steadyfit.models.variable.laws import Laws, Peaks
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.results.base import quietly
from steadyfit.results.component import Component
from steadyfit.results.derivation import wald_quantiles
from steadyfit.results.group_table import Tabulates
from steadyfit.results.saved.base import Given, Saved
from steadyfit.results.verdicts import JudgesColumn, JudgesGroups, Judging
from steadyfit.saving.document import Damaged, Fields, plain
from steadyfit.saving.families import read_family, write_family
from steadyfit.saving.labels import read_label, write_label

# Intervals from the likelihood need the rows, so they are tabulated where people ask for them.
LEVELS = (0.5, 0.8, 0.9, 0.95, 0.98, 0.99)
_TAILS = (1e-6, 1e-5, 1e-4, 0.001, 0.002, 0.005, 0.01, 0.02, 0.025, 0.04, 0.05, 0.1, 0.2, 0.25)
_FEW_TAILS = (0.001, 0.01, 0.05, 0.1)
# Beyond so many groups the tables are smaller, and then there are none.
_FULL_TABLES, _ANY_TABLES = 30, 2000


class Table(NamedTuple):
    """Limits by level, side, entry and fit; NaN where they are Wald's."""

    levels: Array
    limits: Array

    def at(self, level: float, wald: Any) -> Array:
        """Return the limits at any level. ``wald`` maps a level to the centres and Wald's."""
        if (same := np.flatnonzero(np.abs(self.levels - level) < 1e-12)).size:
            return self.limits[same[0]]
        ratios = [_ratio(found, *wald(own)) for own, found in zip(*self, strict=True)]
        weights = _weights(_score((1 + self.levels) / 2), _score(np.array((1 + level) / 2)))
        return _stretched(np.tensordot(weights, ratios, 1), *wald(level))


class _SavedLaws(Saved, Judging):
    """Every array in the file has the fits along its last axis, if there are groups."""

    @classmethod
    @quietly
    def describe(cls, result: Any) -> dict[str, Any]:
        laws, count = result.laws, len(result.laws)
        names = list(laws.spec.family.parameters)
        levels = LEVELS if count <= _FULL_TABLES else (0.95,)
        tails = _TAILS if count <= _FULL_TABLES else _FEW_TAILS * (count <= _ANY_TABLES)
        p = np.array([*tails, 0.5, *(1 - tail for tail in tails[::-1])] if tails else [])
        p = p[:, None] * np.ones(count)
        quantiles = np.array([result.likelihood_limits(p, level) for level in levels])
        found = [list(result.conf_int(level).values()) for level in levels]
        intervals = np.reshape(found, (len(levels), len(names), 2, count)).swapaxes(1, 2)

        def own(values: Any) -> Any:
            return values if cls.is_grouped else np.asarray(values)[..., 0]

        def by_name(keys: list[str], values: Array) -> dict[str, Any]:
            return dict(zip(keys, own(values), strict=True))

        if not laws.found.any():
            raise FitError("No group has a fit, so there is nothing to save.")
        peaks = laws.peaks and {
            "threshold": laws.peaks.threshold,
            "share": own(laws.peaks.share),
            "rows": own(laws.peaks.rows),
        }
        tabulated = {"probabilities": p[:, 0], "limits": own(quantiles)}
        return {
            "family": write_family(laws.spec, laws.params[:, [laws.found.argmax()]]),
            "params": by_name(names, laws.params),
            "se": by_name([names[row] for row in laws.spec.free], laws.se),
            "correlation": own(laws.correlation),
            "df": own(laws.df),
            "plain_rows": own(laws.plain_rows),
            "loglik": result.loglik,
            "limits": own(result.family_limits),
            "bulk": own(np.rint(result.bulk).astype(int)),
            "peaks": peaks,
            "levels": levels,
            "intervals": own(intervals),
            "quantiles": None if np.isnan(quantiles).all() else tabulated,
        }

    @classmethod
    def code_of(cls, result: Any) -> Given:
        family = result.laws.spec.population.family
        return Given(list(getattr(family, "families", [family])))

    def _restore_laws(self, model: Fields, given: Given, count: int) -> None:
        def read(fields: Fields, name: str, *shape: int) -> Array:
            if self.is_grouped:
                return fields.array(name, *shape, count)
            return fields.array(name, *shape)[..., None]

        written = model.part("params")
        params = np.array([read(written, name) for name in written.values]).reshape(-1, count)
        first = int((~np.isnan(params).any(axis=0)).argmax()) if self.is_grouped else None
        spec = read_family(model.part("family"), written, given.family, first)
        free = [name for name in written.values if name not in spec.fixed]
        se = np.array([read(model.part("se"), name) for name in free])
        peaks = None
        if model.has("peaks"):
            part = model.part("peaks")
            peaks = Peaks(part.number("threshold"), read(part, "share"), read(part, "rows"))
        correlation = read(model, "correlation", spec.size, spec.size)
        rest = read(model, "df"), read(model, "plain_rows"), peaks
        self._laws = Laws(spec, params, se, correlation, *rest)
        if not self.laws.found.any() or np.isnan(self.laws.theta[:, self.laws.found]).any():
            raise Damaged("the parameters are not ones that the family allows")
        self._limits, self.bulk = read(model, "limits", 2), read(model, "bulk", SLICES)
        self.loglik = self._shaped(read(model, "loglik"))
        levels = model.array("levels", -1)
        self._intervals = Table(levels, read(model, "intervals", len(levels), 2, len(params)))
        self._quantiles: tuple[Array, Table] | None = None
        if model.has("quantiles"):
            p = (part := model.part("quantiles")).array("probabilities", -1)
            self._quantiles = p, Table(levels, read(part, "limits", len(levels), 2, len(p)))
        every = 0.0 * np.isnan(params) + np.where(self.laws.found, 0.0, np.nan)
        every[spec.free] = np.where(np.isinf(spec.vector(params)), np.inf, se)
        self.params, self.se = (self._by_name(values) for values in (params, every))

    def _by_name(self, values: Array) -> dict[str, Any]:
        return dict(zip(self.laws.spec.family.parameters, map(self._shaped, values), strict=True))

    @property
    def laws(self) -> Laws:
        return self._laws

    @property
    def family_limits(self) -> Array:
        return self._limits

    @quietly
    def conf_int(self, level: float = 0.95) -> dict[str, tuple[Any, Any]]:
        """Return the lower and the upper confidence limit of each parameter."""
        laws = self.laws

        def wald(own: float) -> tuple[Array, Array]:
            critical = critical_value(own, laws.df)
            return laws.params, np.array(
                errors.intervals(laws.spec, laws.theta, laws.cov, critical)
            )

        plain_limits = wald(level)[1]
        found = self._intervals.at(level, wald)
        low, high = map(self._by_name, np.where(np.isnan(found), plain_limits, found))
        return {name: (low[name], high[name]) for name in low}

    @quietly
    def likelihood_limits(self, p: Array, level: float) -> Array:
        if self._quantiles is None:
            return np.full((2, *p.shape), np.nan)
        (known, table), laws = self._quantiles, self.laws
        support = laws.spec.population.family.support

        def wald(shares: Array, own: float) -> tuple[Array, Array]:
            value, _, limits = wald_quantiles(laws, shares, own)
            return support.to_working(value), support.to_working(limits)

        grid = functools.partial(wald, known[:, None] * np.ones(len(laws)))
        found = table._replace(limits=support.to_working(table.limits)).at(level, grid)
        weights = _weights(_score(known), _score(p))
        ratios = np.einsum("pgk,skg->spg", weights, _ratio(found, *grid(level)))
        limits = support.from_working(_stretched(ratios, *wald(p, level)))
        if (np.abs(table.levels - level) < 1e-12).any():
            # A tabulated limit is given back to the last digit.
            nearest = weights.argmax(axis=-1)
            exact = table.at(level, None)[:, nearest, np.arange(len(laws))]
            limits = np.where(weights.max(axis=-1) > 1 - 1e-9, exact, limits)
        return limits


class SavedFit(_SavedLaws, JudgesColumn):
    """A `Fit` without its rows: it has the estimates, the derived quantities and the verdicts."""

    kind = "fit"

    def restore(self, model: Fields, given: Given) -> None:
        self._restore_laws(model, given, 1)


class SavedMixtureFit(SavedFit):
    """A `MixtureFit` without its rows."""

    kind = "mixture"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        components = [part._asdict() for part in result.components]
        return super().describe(result) | {"components": components, "gaps": result.judge.gaps}

    def restore(self, model: Fields, given: Given) -> None:
        super().restore(model, given)
        self.judge = self.judge._replace(gaps=model.array("gaps", 2, -1))
        self.components = tuple(
            Component(part.number("share"), part.get("family", str), part.numbers("params"))
            for part in model.parts("components")
        )


class SavedFits(_SavedLaws, Tabulates, JudgesGroups):
    """`Fits` without their rows. ``fits[key]`` is a `SavedFit`."""

    kind = "groups"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        return {"keys": list(map(write_label, result))} | super().describe(result)

    def restore(self, model: Fields, given: Given) -> None:
        self.keys = object_array(list(map(read_label, model.get("keys", list))))
        self._restore_laws(model, given, count := len(self.keys))
        self.status, self.q = object_array(self.facts.texts("status")), self.facts.array("q", count)
        tuning = self.facts.part("tuning")
        self.tuning = {name: tuning.array(name, count) for name in tuning.values}
        self.n, self.n_missing, self.n_outliers = (
            self.facts.array(name, count).astype(int) for name in ("n", "n_missing", "n_outliers")
        )

    def __getitem__(self, key: Any) -> SavedFit:
        """Return one group's fit."""
        place, model = self._place(key), dict(self._fields.get("model"))
        if not self.laws.found[place]:
            raise FitError(f"Group {key!r} has no fit: {self.status[place]}.")
        family = self.laws.spec.population.family
        shared = {"family", "levels", "probabilities", "threshold", "notes"}

        def member(value: Any, name: str = "") -> Any:
            if name in shared or value is None:
                return value
            if isinstance(value, dict):
                return {own: member(item, own) for own, item in value.items()}
            return np.array(value, dtype=object)[..., place].tolist()

        del model["keys"]
        model = member(model)
        model["family"] = plain(write_family(self.laws.spec, self.laws.params[:, [place]]))
        facts = member({k: v for k, v in self.facts.values.items() if k != "keys"}) | {"notes": []}
        rows = [[name, number(self.params[name][place], se[place])] for name, se in self.se.items()]
        title = f"{self.family} fit to group {group_name(key)}"
        table = {"title": title, "header": ["", "estimate"], "rows": rows}
        fields = {"kind": SavedFit.kind, "model": model, "summary": facts, "table": table}
        return SavedFit(Fields(self._fields.values | fields), Given(family))


def _score(p: Array) -> Array:
    return scipy_special().ndtri(p)


def _weights(known: Array, wanted: Array) -> Array:
    """Return the weights of linear interpolation along a new last axis; level beyond the ends."""
    return np.stack([np.interp(wanted, known, unit) for unit in np.eye(len(known))], axis=-1)


def _ratio(found: Array, centre: Array, wald: Array) -> Array:
    """Return Wald's reach over the likelihood's, which varies slowly and is 0 for no limit."""
    return np.nan_to_num((wald - centre) / (found - centre), nan=1.0, posinf=1.0, neginf=1.0)


def _stretched(ratio: Array, centre: Array, wald: Array) -> Array:
    return centre + (wald - centre) / np.abs(ratio)
