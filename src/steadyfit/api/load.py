"""Opening a saved result."""

import os
from collections.abc import Mapping
from typing import Any

from steadyfit.errors import DataError
from steadyfit.results.saved.base import Given, Saved
from steadyfit.results.saved.choices import SavedLocationTest, SavedRanking
from steadyfit.results.saved.curve import SavedCurve, SavedCurves
from steadyfit.results.saved.fits import SavedFit, SavedFits, SavedMixtureFit
from steadyfit.results.saved.multivariate import SavedMultivariateFit, SavedMultivariateMixture
from steadyfit.results.saved.regression import SavedRegression
from steadyfit.saving import document

KINDS: dict[str, type[Saved]] = {
    codec.kind: codec
    for codec in (
        SavedCurve,
        SavedCurves,
        SavedFit,
        SavedFits,
        SavedLocationTest,
        SavedMixtureFit,
        SavedMultivariateFit,
        SavedMultivariateMixture,
        SavedRanking,
        SavedRegression,
    )
}


def load(
    path: str | os.PathLike[str],
    family: Any = None,
    *,
    function: Any = None,
    context: Mapping[str, Any] | None = None,
) -> Any:
    """Open a file that a result's ``save`` wrote.

    The file holds no code, and none runs but the built-in transforms of a formula.

    Parameters
    ----------
    path : path
        The JSON file.
    family : optional
        The `custom_family` that was fitted, if it was one; a list, for a ranking with several.
    function : callable, optional
        The function of a fitted curve.
    context : dict, optional
        Your own functions and values that a formula names.

    Returns
    -------
    Saved
        The result without its rows. It has the estimates, intervals, derived quantities,
        predictions and verdicts on new rows.

    Raises
    ------
    DataError
        If the file is damaged, is of a later format, or needs code that was not passed.

    Examples
    --------
    >>> import tempfile
    >>> import steadyfit as sf
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sf.fit(sf.datasets.newcomb(), "normal").save(f"{folder}/fit.json")
    ...     fit = load(f"{folder}/fit.json")
    >>> round(fit.params["mean"]), fit.is_outlier(60)
    (28, True)
    """
    try:
        fields = document.read(path)
        if (kind := fields.get("kind", str)) not in KINDS:
            raise DataError(
                f"{os.fspath(path)} holds a result of the kind {kind!r:.40}, which this version "
                "of steadyfit does not know. Upgrade steadyfit to open it."
            )
        return KINDS[kind](fields, Given(family, function, context))
    except document.Damaged as error:
        raise DataError(
            f"{os.fspath(path)} is damaged: {error}. Restore it from a copy, or fit and save again."
        ) from None
