"""``anova``."""

import itertools

import numpy as np

from steadyfit.inference.status import Status
from steadyfit.models.linear.likelihood import Plain, ratio_test
from steadyfit.numerics.special import scipy_special
from steadyfit.progress import stage
from steadyfit.results.anova import Anova
from steadyfit.results.regression import Regression


@stage("Testing")
@np.errstate(all="ignore")
def anova(*models: Regression) -> Anova:
    """Test nested regressions, each against the next smaller, by a likelihood ratio.

    Both models of a pair are fitted by maximum likelihood to the rows that the larger one keeps,
    so junk can neither make an effect nor hide one. With clusters, sampling weights, or a status
    that says the family does not fit, the ratio is scaled to the larger model's errors.

    Parameters
    ----------
    *models : Regression
        Two or more fits of one family to the same rows, in any order.

    Returns
    -------
    Anova
        The statistic and p-value of each step.

    Raises
    ------
    ValueError
        If the models are not nested, or were fitted to different rows.

    Examples
    --------
    >>> import steadyfit as sf
    >>> x = np.arange(20.0)
    >>> rows = {"x": x, "y": 1 + 2 * x + np.sin(7 * x)}
    >>> rows["y"][5] = 999
    >>> bool(anova(sf.regress("y ~ 1", rows), sf.regress("y ~ x", rows)).pvalue[0] < 0.001)
    True
    """
    if len(models) < 2 or not all(isinstance(model, Regression) for model in models):
        raise TypeError(
            "anova takes two or more results of regress. For the terms of one, use its wald_test()."
        )
    ordered, tests = sorted(models, key=lambda model: model.core.model.size), []
    for small, large in itertools.pairwise(ordered):
        if Status.EXACT_FIT.label in (small.status, large.status):
            raise ValueError("An exact fit has no scatter, and so no likelihood to compare.")
        status, start = Status(large.core.estimates.status[0]), small.core.estimates.theta
        test = ratio_test(small.core.model, start, Plain.of(large.core), status)
        residual_df = large.df if large.n_clusters or large.censoring else test.residual_df
        special = scipy_special()
        pvalue = (
            special.fdtrc(test.df, residual_df, test.statistic)
            if np.isfinite(residual_df)
            else special.chdtrc(test.df, test.df * test.statistic)
        )
        tests.append((test.deviance, test.statistic, test.df, pvalue))
    names = tuple(model.describe_model() or f"{len(model.params)} columns" for model in ordered)
    return Anova(names, *map(np.array, zip(*tests, strict=True)))
