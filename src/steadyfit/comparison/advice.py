"""The name of a family that has the tail which a fit's own family lacks."""

import contextlib
from dataclasses import replace

import numpy as np

from steadyfit import policy
from steadyfit.comparison.criterion import best_score, score
from steadyfit.comparison.evidence import Evidence, gather
from steadyfit.comparison.junk import set_aside
from steadyfit.data.recorded import Sample
from steadyfit.errors import DataError, FitError
from steadyfit.families import FAMILIES
from steadyfit.models.variable.fitting import fit_column
from steadyfit.models.variable.spec import Spec
from steadyfit.results.fit import Fit


@np.errstate(all="ignore")
def with_better_family(sample: Sample, fit: Fit) -> Fit:
    """Return a fit whose family lacks a tail, with the name of one that has it in its note."""
    family, judge = fit.core.spec.family, fit
    if not fit.method.sets_aside:
        # Only the default tells the junk from the tail.
        with contextlib.suppress(DataError, FitError):
            judge = Fit.of(fit_column(sample, family, None, fit.core.spec.fixed))
    evidence = gather(sample, [judge])
    rows = evidence.take(~np.logical_or(*set_aside(evidence, judge)))
    scores = {
        name: best_score(Spec.checked(FAMILIES[name], None, sample.truncated), rows)
        for name in policy.LONG_TAILED
        if name != family.name and _can_describe(name, rows, family.support.discrete)
    }
    own = score(judge.core.spec, judge.core.estimates.theta, rows)
    better = min(scores, key=scores.__getitem__, default=None)
    if better is None or not scores[better] < own:
        return fit
    tail, *others = fit.diagnostics
    named = tail._replace(values=tail.values | {"better": better})
    return replace(fit, diagnostics=(named, *others))


def _can_describe(name: str, rows: Evidence, counts: bool) -> bool:
    support = FAMILIES[name].support
    low, high = rows.spans(support)
    return support.discrete == counts and bool(((low < np.inf) & (high > -np.inf)).all())
