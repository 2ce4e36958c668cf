"""The result of a goodness-of-fit test."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.display import Printable, Summary, number, plural, rough
from steadyfit.errors import DataError
from steadyfit.estimation.estimates import Estimates
from steadyfit.models.variable.censored_goodness import censored_test
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.goodness import smooth_test
from steadyfit.results.frames import plain_values


@dataclass(frozen=True, repr=False, eq=False)
class GoodnessOfFit(Printable):
    """A test of whether the bulk of a sample comes from a family.

    Attributes
    ----------
    statistic, df, pvalue
        Neyman's smooth statistic, its χ² degrees of freedom, and its p-value.
    distance : float
        The largest gap between the fitted and the observed distribution function in the window.
        In a huge sample a gap too small to matter can have a tiny p-value.
    n : int
        How many rows were tested.
    window : tuple of float
        The range of values that was tested. It stops short on each side that has outliers.
    """

    family: str
    statistic: float
    df: int
    pvalue: float
    distance: float
    n: int
    window: tuple[float, float]

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold."""
        return vars(self) | {"window": plain_values(self.window)}

    def summary(self) -> Summary:
        row = [self.family, number(self.statistic), str(self.df), rough(self.pvalue)]
        verdict = "departs from" if self.pvalue < 0.05 else "is consistent with"
        remark = (
            f"At the 5% level, the bulk {verdict} the {self.family} family. The fitted and "
            f"observed distribution functions differ by up to {rough(self.distance)}."
        )
        title = f"Goodness of fit of the bulk ({plural(self.n, 'value')})"
        return Summary(title, ["", "statistic", "df", "p-value"], [row], [remark])


@np.errstate(all="ignore")
def goodness_of_fit(estimator: Estimator, data: Prepared, estimates: Estimates) -> GoodnessOfFit:
    """Test one fit, or raise a ``DataError`` if its sample cannot bear a test."""
    model = estimator.model
    test = (smooth_test if data.censoring is None else censored_test)(model, data, estimates)
    if test.df == 0:
        raise DataError(
            f"Too few rows or distinct values to test the {model.family.name} family: it could "
            f"match any bulk like this one of {plural(test.n, 'value')}. The test needs "
            f"{model.size + 2} ranges of values with a few rows in each."
        )
    return GoodnessOfFit(model.family.name, *test)
