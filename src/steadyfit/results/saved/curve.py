"""The saved form of a fitted curve, and of the curves of groups."""

from typing import Any

import numpy as np

from steadyfit.data.labels import object_array
from steadyfit.errors import DataError
from steadyfit.models.curve.function import Curve
from steadyfit.models.curve.named import CURVES
from steadyfit.models.curve.noise import Noise
from steadyfit.models.curve.scores import Band
from steadyfit.numerics import Array
from steadyfit.results.base import quietly
from steadyfit.results.curve_verdicts import Predicts, PredictsGroups
from steadyfit.results.saved.base import Given, Saved
from steadyfit.saving.document import Damaged, Fields
from steadyfit.saving.labels import read_label, write_label

# Where a function is checked, as shares of the range of x.
_PROBES = np.array([0.11, 0.47, 0.83])


class _Restored(Predicts):
    """One curve from a file."""

    def _restore_curve(self, model: Fields, given: Given) -> None:
        curve, counts = _read_curve(model, given), model.get("counts", bool)
        self.band, self.judge = (_read_band(model.part(n), curve, counts) for n in ("fit", "judge"))
        self.cuts, self.df = tuple(model.array("cuts", 2).tolist()), model.number("df")
        self.has_sigma = model.get("has_sigma", bool)
        self.absolute_sigma = model.get("absolute_sigma", bool)
        self._set_parameters(np.isin(curve.free_names, model.texts("not_identified")))
        self.params = dict(zip(curve.names, self.popt.tolist(), strict=True))
        found = _probed(self.judge)
        if not np.allclose(found, model.array("probes", len(found)), 1e-6, 0, equal_nan=True):
            raise DataError(
                f"This function is not the {curve.label} that was fitted: it gives other values. "
                "Pass that one as function=."
            )


class SavedCurve(Saved, _Restored):
    """A `CurveFit` without its rows. It has ``conf_int``, ``predict`` and ``is_outlier``."""

    kind = "curve"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        curve = result.band.curve
        return {
            "function": curve.label,
            "named": bool(curve.formula),
            "names": curve.names,
            "fixed": {name: result.params[name] for name in result.fixed},
            "bounds": [curve.low, curve.high],
            "predictors": curve.width,
            "flat": curve.flat,
            "rowwise": curve.whole is None,
            "counts": result.band.counts,
            "has_sigma": result.has_sigma,
            "absolute_sigma": result.absolute_sigma,
            "not_identified": [name for name, se in result.se.items() if se == np.inf],
            "df": result.df,
            "fit": _write_band(result.band),
            "judge": _write_band(result.judge),
            "cuts": result.cuts,
            "probes": _probed(result.judge),
        }

    @classmethod
    def code_of(cls, result: Any) -> Given:
        return Given(function=result.band.curve.f)

    def restore(self, model: Fields, given: Given) -> None:
        self._restore_curve(model, given)


class SavedCurves(Saved, PredictsGroups):
    """`CurveFits` without their rows. ``fits[key]`` predicts, and judges new rows."""

    kind = "curves"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        fits = result.curves
        groups = [
            {
                "key": write_label(key),
                "curve": SavedCurve.describe(fits[key]) if key in fits else None,
            }
            for key in result
        ]
        return {"groups": groups, "status": result.status}

    @classmethod
    def code_of(cls, result: Any) -> Given:
        return SavedCurve.code_of(next(iter(result.curves.values())))

    def restore(self, model: Fields, given: Given) -> None:
        groups, self.curves = model.parts("groups"), {}
        self.keys = object_array([read_label(group.get("key")) for group in groups])
        self.status = object_array(model.texts("status"))
        for key, group in zip(self, groups, strict=True):
            if group.has("curve"):
                self.curves[key] = _Restored()
                self.curves[key]._restore_curve(group.part("curve"), given)
        if len(names := {tuple(fit.params) for fit in self.curves.values()}) != 1:
            raise Damaged("the groups must have one curve")
        self._set_parameters(names.pop())

    def __getitem__(self, key: Any) -> Any:
        if key not in self.curves:
            raise KeyError(f"No group with a fit has the label {key!r}; the labels are in .keys.")
        return self.curves[key]


@quietly
def _probed(band: Band) -> Array:
    """Return the curve's heights at a few points, by which its function can be known again."""
    if band.reach is None:
        return np.empty(0)
    low, high = band.reach[:, :, None]
    try:
        return band.curve(low + (high - low) * _PROBES, band.theta)
    except TypeError:
        return np.full(len(_PROBES), np.inf)


def _write_band(band: Band) -> dict[str, Any]:
    return {
        "params": band.theta,
        "cov": band.cov,
        "steps": band.steps,
        "noise": band.noise._asdict(),
        "reach": band.reach,
        "least_sd": band.least,
    }


def _read_band(part: Fields, curve: Curve, counts: bool) -> Band:
    size, noise = len(curve.free), Noise(*map(part.part("noise").number, Noise._fields))
    theta, cov = part.array("params", size), part.array("cov", size, size)
    if not (np.isfinite(theta).all() and noise.scale > 0 and noise.knee > 0):
        raise Damaged("the parameters are not ones that a curve can have")
    reach = part.array("reach", 2, curve.width) if part.has("reach") else None
    steps, least = part.array("steps", size), part.number("least_sd")
    return Band(curve, theta, cov, steps, noise, counts, reach, least)


def _read_curve(model: Fields, given: Given) -> Curve:
    label, names, fixed = model.get("function", str), model.texts("names"), model.numbers("fixed")
    named = CURVES.get(label) if model.get("named", bool) else None
    if not (named or callable(given.function)):
        raise DataError(
            f"This file holds a fit of the function {label!r:.40}, but no code. Pass it, "
            "as in load(path, function=f)."
        )
    free = np.array([place for place, name in enumerate(names) if name not in fixed], np.intp)
    low, high = model.array("bounds", 2, len(free))
    return Curve(
        named.f if named else given.function,
        label,
        tuple(names),
        np.array([fixed.get(name, np.nan) for name in names]),
        free,
        low,
        high,
        formula=named.formula if named else "",
        width=model.get("predictors", int),
        flat=model.get("flat", bool),
        whole=None if model.get("rowwise", bool) else (None,),
    )
