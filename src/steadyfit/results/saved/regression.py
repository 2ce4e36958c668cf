"""The saved form of a regression: coefficients about a centre, and the recipe of its columns."""

from typing import Any

import numpy as np

from steadyfit.data.frame import Frame
from steadyfit.design.arrays import Columns as ArrayRecipe
from steadyfit.estimation.estimates import Estimates
from steadyfit.inference.drift import SLICES
from steadyfit.models.linear.basis import Basis, Columns
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.response import Response
from steadyfit.models.linear.rowwise import Weighting
from steadyfit.models.linear.scores import Scorer
from steadyfit.models.linear.surface import Surface
from steadyfit.numerics import Array
from steadyfit.results.base import quietly
from steadyfit.results.regression import Regression
from steadyfit.results.saved.base import Given, Saved
from steadyfit.saving.document import Damaged, Fields
from steadyfit.saving.labels import read_label, write_label

_RESIDUAL_QUANTILES = 71


class SavedRegression(Saved, Regression):
    """A `Regression` without its rows: it predicts, tests and judges new rows."""

    kind = "regression"

    @classmethod
    @quietly
    def describe(cls, result: Any) -> dict[str, Any]:
        import scipy.linalg

        surface = result.surface
        glm, fits, width = surface.glm, surface.fits, surface.glm.width
        recipes, bases, predictors, maps = iter(result._recipes), iter(surface.bases), [], []
        theta = fits.theta[:, 0] + np.r_[glm.anchor, np.zeros(glm.size - width)]
        names = (None, *surface.response.others)
        for name, columns, at in zip(names, surface.columns, glm.places, strict=True):
            fields: dict[str, Any] = {"parameter": name, "design": None}
            to_centred = np.ones((1, 1))
            if columns.names:
                basis = next(bases)
                to_centred = (basis.matrix / basis.frame.spread[:, None])[~basis.aliased]
                to_centred[:, 0] /= to_centred[0, 0] if name else 1.0
                fields["design"] = _write_recipe(next(recipes)) | {
                    "centre": basis.frame.centre,
                    "intercept": np.flatnonzero(basis.constant),
                    "aliased": np.flatnonzero(basis.aliased),
                }
            predictors.append(fields | {"coefficients": to_centred @ theta[at]})
            maps.append(to_centred)
        whole = scipy.linalg.block_diag(*maps) * glm.units(fits.theta)[:, 0]
        return {
            "family": result.family,
            "link": result.link,
            "predictors": predictors,
            "covariance": _write_covariance(whole, fits.cov[:, :, 0]),
            "df": fits.df[0],
            "test_df": surface.df,
            "clusters": surface.n_clusters,
            "censored": glm.censored,
            "needs_offset": result._offset_by_row,
            "given": {"offset": result._offset, "trials": result._trials},
            "needs_trials": result._has_trials,
            "variance_factor": surface.inflation,
            "overdispersion": surface.overdispersion,
            "loglik": result.loglik,
            "aic": result.aic,
            "r2": result.r2,
            "residual_quantiles": surface.own_residuals,
            "residuals": {
                "cutoff": result.cutoff,
                "variance_factor": surface.scorer.inflation,
                "rows": surface.scorer.n,
                "covariance": _write_covariance(maps[0], surface.scorer.cov),
                "bulk": np.rint(result.kept_positions()[:, 0]).astype(int),
            },
        }

    @classmethod
    def code_of(cls, result: Any) -> Given:
        contexts = (getattr(recipe, "context", {}) for recipe in result._recipes)
        return Given(context={name: value for own in contexts for name, value in own.items()})

    @quietly
    def restore(self, model: Fields, given: Given) -> None:
        response, parts = Response.named(model.get("family", str)), model.parts("predictors")
        if [part.get("parameter") for part in parts] != [None, *response.others]:
            raise Damaged(f"its predictors are not those of the {response.family.name} family")
        relink = response.relinked(model.get("link", str))
        values = [part.array("coefficients", -1) for part in parts]
        se, correlation = _read_covariance(model.part("covariance"), sum(map(len, values)))
        # Each column is put in units of its coefficient's error, so that nothing can overflow.
        scale = np.where((se > 0) & (se < np.inf), se, 1.0)
        ends = np.cumsum([0, *map(len, values)])
        scale[ends[1:-1]] = 1.0
        recipes, bases, columns = [], [], list[Columns]()
        for part, start, end in zip(parts, ends, ends[1:], strict=False):
            before = sum(len(own.names) for own in columns)
            recipe = part.has("design") and _read_recipe(part.part("design"), given)
            names, terms = (recipe.names, recipe.terms) if recipe else ([], {})
            columns.append(Columns(names, terms, slice(before, before + len(names))))
            if recipe:
                recipes.append(recipe)
                bases.append(_read_basis(part.part("design"), scale[start:end], columns[-1]))
            elif end - start != 1 or not start:
                raise Damaged("a predictor lacks its design")
        width, theta = len(values[0]), (np.concatenate(values) / scale)[:, None]
        widths = width, *(len(own) - 1 for own in values[1:])
        glm = Glm(
            Weighting(response),
            widths,
            theta[:width, 0].copy(),
            relink,
            model.get("censored", bool),
        )
        theta[:width] = 0.0
        steps = se / scale / glm.units(theta)[:, 0]
        cov, one = (correlation * np.outer(steps, steps))[:, :, None], np.ones(1)
        fits = Estimates.of(theta, cov, one[None], one, model.number("df") * one, 0 * one)
        judging = model.part("residuals")
        se, correlation = _read_covariance(judging.part("covariance"), width)
        own = correlation * np.outer(se / scale[:width], se / scale[:width])
        scorer = Scorer(glm, theta, own, judging.number("variance_factor"), judging.number("rows"))
        factors = model.number("variance_factor"), model.number("overdispersion")
        residuals = None
        if model.has("residual_quantiles"):
            residuals = model.array("residual_quantiles", _RESIDUAL_QUANTILES)
        self.surface = Surface(
            glm,
            columns,
            bases,
            fits,
            scorer,
            *factors,
            residuals,
            round(model.number("clusters")),
            model.number("test_df"),
        )
        self.recipe, self._recipes, options = recipes[0], recipes, model.part("given")
        self._offset, self._trials = (
            options.get(name, str | int | float | None) for name in ("offset", "trials")
        )
        self._offset_by_row = model.get("needs_offset", bool)
        self._has_trials = model.get("needs_trials", bool)
        self.cutoff, self.bulk = judging.number("cutoff"), judging.array("bulk", SLICES)[:, None]
        self.params, self.se = self.facts.numbers("params"), self.facts.numbers("se")
        self.mle = self.facts.numbers("mle")
        self.loglik, self.aic, self.r2 = map(model.number, ("loglik", "aic", "r2"))
        self.quantity, self.n_clusters = response.declared.quantity, self.surface.n_clusters
        self.aliased = tuple(self.facts.texts("aliased"))
        self.dispersion = self.surface.dispersion() | {
            name: value
            for name, value in self.facts.numbers("dispersion").items()
            if value == value
        }

    @property
    def columns(self) -> list[Any]:
        """The columns that a new row needs, for a fit to a formula."""
        named = (name for name in (self._offset, self._trials) if isinstance(name, str))
        read = (name for own in self._recipes for name in getattr(own, "all_columns", ()))
        return list(dict.fromkeys([*read, *named]))

    @property
    def text_columns(self) -> set[Any]:
        """Those of ``columns`` whose levels are text."""
        return {name for own in self._recipes for name in getattr(own, "text_columns", ())}


def _write_recipe(recipe: Any) -> dict[str, Any]:
    if isinstance(recipe, ArrayRecipe):
        columns = list(map(write_label, recipe.given))
        flags = {"by_name": recipe.named, "adds_intercept": recipe.intercept}
        return {"formula": None, "columns": columns, "names": recipe.names} | flags
    from steadyfit.saving.formulas import write_formula

    return write_formula(recipe)


def _read_recipe(fields: Fields, given: Given) -> Any:
    if not fields.has("formula"):
        columns = list(map(read_label, fields.get("columns", list)))
        flags = fields.get("by_name", bool), fields.get("adds_intercept", bool)
        return ArrayRecipe(columns, *flags, fields.texts("names"))
    from steadyfit.saving.formulas import SavedFormula

    return SavedFormula(fields, given.context or {})


def _read_basis(fields: Fields, scale: Array, columns: Columns) -> Basis:
    places = np.arange(len(columns.names))
    constant, aliased = (np.isin(places, fields.array(n, -1)) for n in ("intercept", "aliased"))
    if np.count_nonzero(~aliased) != len(scale):
        raise Damaged("a predictor has not one coefficient for each column")
    spread = np.ones(len(places))
    spread[~aliased] = 1 / scale
    frame = Frame(fields.array("centre", len(places)), spread, ~constant)
    return Basis(frame, constant, np.eye(len(places))[:, ~aliased], columns.at)


def _write_covariance(matrix: Array, cov: Array) -> dict[str, Any]:
    """Return the errors of ``matrix @ theta``, and their correlations below the diagonal."""
    sizes = np.abs(matrix).max(axis=1, keepdims=True)
    scaled = (matrix / sizes) @ cov @ (matrix / sizes).T
    se = np.sqrt(scaled.diagonal().clip(0))
    correlation = np.nan_to_num(scaled / np.outer(se, se), posinf=0.0, neginf=0.0)
    return {"se": se * sizes[:, 0], "correlation": correlation[np.tril_indices(len(se), -1)]}


def _read_covariance(fields: Fields, size: int) -> tuple[Array, Array]:
    lower = np.zeros((size, size))
    lower[np.tril_indices(size, -1)] = fields.array("correlation", size * (size - 1) // 2)
    return fields.array("se", size), lower + lower.T + np.eye(size)
