"""The result of fitting one curve to many groups."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from steadyfit.display import Summary, group_name, number, plural
from steadyfit.errors import DataError, FitError
from steadyfit.numerics import Array
from steadyfit.progress import counted, stage
from steadyfit.results.base import Result
from steadyfit.results.curve import CurveFit
from steadyfit.results.curve_verdicts import PredictsGroups
from steadyfit.results.frames import to_frame
from steadyfit.results.grouped import GROUPS_SHOWN, diagnose_groups, hashable
from steadyfit.results.saved.curve import SavedCurves

Attempt = CurveFit | DataError | FitError


class CurveFits(PredictsGroups, Result):
    """One curve fitted to each of many groups. ``fits[key]`` is a `CurveFit`.

    Attributes
    ----------
    keys : ndarray
        The groups' labels, in sorted order.
    params, se : dict of ndarray
        Each group's estimates and standard errors; NaN where it has no fit.
    status : ndarray of str
        ``"ok"``, a doubt, or ``"no fit"``; ``fits[key]`` then raises the error that says why.
    q, n_outliers : ndarray
        As in `CurveFit`.
    curves : dict
        The fit of each group that has one.

    Examples
    --------
    >>> import steadyfit as sf
    >>> x, y = [1, 2, 3, 1, 2, 3], [2.1, 3.9, 6.0, 3.0, 6.1, 8.9]
    >>> sf.curve_fit(lambda x, a: a * x, x, y, by=list("aaabbb")).params["a"].round(1)
    array([2., 3.])
    """

    def __init__(
        self, names: Sequence[str], keys: Array, rows: list[Array], attempts: list[Attempt]
    ) -> None:
        self.keys, self._attempts = keys, dict(zip(hashable(keys), attempts, strict=True))
        self.rows = dict(zip(self._attempts, rows, strict=True))
        self.curves = {key: fit for key, fit in self._attempts.items() if isinstance(fit, CurveFit)}
        self._set_parameters(names)
        self.status = self._each(lambda fit: fit.status, "no fit").astype(object)
        self.q, self.n_outliers = self._each(lambda f: f.q), self._each(lambda f: f.n_outliers, 0)
        self.diagnostics = diagnose_groups(keys, Counter(self.status))

    def _by_row(self, name: str, otherwise: Any) -> Array:
        values = np.full(sum(map(len, self.rows.values())), otherwise)
        for key, fit in self.curves.items():
            values[self.rows[key]] = getattr(fit, name)
        return values

    def __getitem__(self, key: Any) -> CurveFit:
        """Return one group's fit, or raise the error that says why it has none."""
        self._place(key)
        if isinstance(found := self._attempts[key], CurveFit):
            return found
        raise type(found)(f"Group {group_name(key)}: {found}")

    @property
    def outliers(self) -> Array:
        """For each input row, whether it was taken for junk."""
        return self._by_row("outliers", False)

    @property
    def weights(self) -> Array:
        """Each input row's say in its group's fit, from 0 (ignored, or missing) to 1."""
        return self._by_row("weights", 0.0)

    @property
    def fitted(self) -> Array:
        """The height of its group's curve at each input row."""
        return self._by_row("fitted", np.nan)

    @property
    def residuals(self) -> Array:
        """Each input row's y less that height."""
        return self._by_row("residuals", np.nan)

    @stage("Resampling")
    def bootstrap(self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None) -> Any:
        """Refit resamples of each group that has a fit.

        Parameters
        ----------
        replicates, rng, n_jobs
            As in `CurveFit.bootstrap`.

        Returns
        -------
        dict
            Each group's `Bootstrap`.
        """
        fits = counted(self.curves.items(), "groups")
        return {key: fit.bootstrap(replicates, rng=rng, n_jobs=n_jobs) for key, fit in fits}

    def snapshot(self) -> SavedCurves:
        """Return the result without its rows, as `save` and then `load` would give it."""
        return SavedCurves.of(self)

    def to_frame(self, backend: str | None = None) -> Any:
        """Return a pandas or Polars table with one row a group.

        Parameters
        ----------
        backend : "pandas" or "polars", optional
            By default pandas, if it is installed.

        Returns
        -------
        data frame
            Each group's estimates, standard errors, number of outliers and status.
        """
        errors = {f"{name}_se": values for name, values in self.se.items()}
        rest = {"n_outliers": self.n_outliers, "status": self.status}
        return to_frame({"group": self.keys} | self.params | errors | rest, backend)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold.

        Returns
        -------
        dict
            Each group's result, or the reason why it has none, and the notes.
        """
        groups = [
            {"group": group_name(key)}
            | (
                fit.to_dict()
                if isinstance(fit, CurveFit)
                else {"status": "no fit", "notes": [str(fit)]}
            )
            for key, fit in self._attempts.items()
        ]
        return {"groups": groups, "notes": list(self.notes)}

    def summary(self, limit: int = GROUPS_SHOWN) -> Summary:
        """Return the table that printing shows, with at most ``limit`` groups."""
        rows = [
            [
                group_name(key),
                *(number(self.params[name][i], self.se[name][i]) for name in self.params),
                str(self.n_outliers[i]),
                self.status[i],
            ]
            for i, key in enumerate([*self][:limit])
        ]
        rest = [f"... and {len(self) - limit:,} more; see to_frame()."] * (len(self) > limit)
        failed = [(k, fit) for k, fit in self._attempts.items() if k not in self.curves][:3]
        reasons = [f"Group {group_name(key)}: {error}" for key, error in failed]
        title = f"{next(iter(self.curves.values())).curve} curves of {plural(len(self), 'group')}"
        header = ["group", *self.params, "outliers", "status"]
        return Summary(title, header, rows, [*rest, *self._remarks_on_notes(), *reasons])
