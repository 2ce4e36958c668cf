"""Each diagnostic in words, for Python and for the command line."""

from collections.abc import Callable, Sequence
from typing import Any

from steadyfit.display import plural, rough
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.voice import at_q, option, ranking, say

IN_SECONDS = "Durations were read as seconds."

_WORDINGS: dict[str, Callable[..., str]] = {}


def word(diagnostic: Diagnostic) -> str:
    """Return the note for a diagnostic."""
    return _WORDINGS[diagnostic.code](**diagnostic.values)


def _words(function: Callable[..., str]) -> Callable[..., str]:
    """Register a function as the wording of the code that its name spells."""
    _WORDINGS[function.__name__.strip("_").replace("_", " ")] = function
    return function


def _other_family(better: str | None, otherwise: str) -> str:
    return f"The {better} family has such a tail." if better else otherwise


@_words
def _long_tail(family: str, better: str | None = None, hint: str = "", **_: Any) -> str:
    core = say("method=MLq(tail='junk')", "--tail junk")
    advice = _other_family(better, hint or f"See {ranking()} for a family that has such a tail.")
    return (
        f"The rows have a longer tail than the {family} family allows. It looks like a real tail, "
        f"so it was kept and counts in full. {advice} For the core alone, use {core}."
    )


@_words
def _tail_set_aside(family: str, better: str | None = None, hint: str = "", **_: Any) -> str:
    advice = _other_family(better, hint or f"See {ranking()} for a family that has such a tail.")
    return (
        f"The rows set aside continue smoothly from the rest, so they look like a real tail that "
        f"the {family} family lacks, and not like junk. The default method keeps it. {advice}"
    )


@_words
def _second_population(share: float, mixture: str | None = None, **_: Any) -> str:
    both = say(f"Mixture({mixture!r}, 2)", f"--family '2 {mixture}'")
    return (
        f"The rows set aside ({share:.0%}) form a large cluster near the rest, which may be a "
        "second population and not junk. The fit describes only the larger one. Look for what "
        f"tells them apart and fit each, or use {at_q(1)} to count them all."
        + f" To describe both, fit {both}."
        * (mixture is not None)
    )


@_words
def _tie_in_a_mixture(value: float, count: int, n: int) -> str:
    how = say(f"Inflated(..., at={value:.12g})", f"'+ mass at {value:.12g}' to --family")
    return (
        f"{count:,} of {n:,} values equal {value:.12g}, far more than any component allows, so the "
        f"excess was taken for a code. If they are real, {say('fit', 'add')} {how}."
    )


@_words
def _at_a_limit(family: str, meaning: str, **_: Any) -> str:
    return f"The estimate lies at a limit of its family, since the {family} fit {meaning}"


@_words
def _spike(
    count: int, n: int, value: str, limit: str | None = None, rows: str = "values equal", **_: Any
) -> str:
    how = say(f"pass Intervals.{limit}_censored", f"use --{'left-' * (limit == 'left')}censored")
    return (
        f"{count:,} of {n:,} {rows} {value}, which a continuous family cannot describe. If "
        "that value is a default or a sentinel, fit the others alone."
        + f" If it is a limit of the scale, {how}."
        * (limit is not None)
    )


_WORDINGS["mostly ties"] = _spike


@_words
def _fits_a_minority(inliers: float, **_: Any) -> str:
    return (
        f"The fit accounts for only about {inliers:.0%} of the rows, so it describes a cluster and "
        "not the bulk. Use a q nearer 1, or another family."
    )


@_words
def _too_narrow(
    family: str, ratio: float, counts: bool, better: str | None = None, **_: Any
) -> str:
    if not counts:
        return (
            f"The rows vary about {ratio:.2g} times as much as this {family} fit allows. Check the "
            "fixed values."
        )
    other = better or say("scipy.stats.betabinom", "--family betabinom")
    return (
        f"The counts are overdispersed: they vary about {ratio:,.{int(ratio < 10)}f} times as much "
        f"as the {family} family allows. The errors allow for that, and {other} describes it."
    )


@_words
def _edge_hidden(parameter: str, **_: Any) -> str:
    return (
        f"The rows reach down to the truncation, so the {parameter} may lie anywhere below it. The "
        "shape holds, but the rest of this fit describes only the values above."
    )


@_words
def _exact_fit(share: float, **_: Any) -> str:
    rows = f"{1 - share:.0%} of the rows" if share else "All rows"
    return (
        f"{rows} lie on the fitted surface: an exact fit, with no scatter from which to estimate "
        "errors. Check that the response was not computed from the predictors."
    )


@_words
def _unequal_scatter(predictors: str = "", **_: Any) -> str:
    formula = f"~ {predictors or '...'}"
    model = f"Model it with {say(f'dispersion={formula!r}', f'--dispersion {formula!r}')}, or try"
    return (
        "The scatter of the response changes with the predictors. The errors allow for that, but "
        f"prediction intervals hold only on average. {model} log(y) or {option('family', 'gamma')}."
    )


@_words
def _binary_response() -> str:
    return (
        "The response is all 0s and 1s, which a normal model does not suit. Use "
        f"{option('family', 'binomial')}."
    )


@_words
def _remote_rows() -> str:
    return (
        "A few rows lie far beyond all the others in a predictor, and its coefficient rests on "
        "them. They agree with the rest, so they were kept. If they are codes or slips, leave them "
        "out; see the largest leverage."
    )


@_words
def _not_identified(names: Sequence[str]) -> str:
    return (
        f"The data cannot {'separate' if len(names) > 1 else 'determine'} {', '.join(names)}: "
        "other values give the same curve, so these are arbitrary and their errors infinite. Hold "
        f"one with {option('fixed')}, or give rows that show more of the curve."
    )


@_words
def _at_a_bound(names: Sequence[str]) -> str:
    return (
        f"The fit stopped at a bound of {', '.join(names)}, so its errors and intervals are rough. "
        f"Widen the bounds, or hold the value with {option('fixed')}."
    )


@_words
def _sigma_too_small(ratio: float) -> str:
    return (
        f"The rows scatter {ratio:.2g} times as much as sigma says, so the errors are too small. "
        f"Leave out {option('absolute_sigma')} to scale them."
    )


@_words
def _lack_of_fit() -> str:
    return (
        "Neighbouring rows miss the curve on the same side, so it lacks something that the data "
        "have, or their noise is correlated. The errors may be too small; look at the residuals."
    )


@_words
def _few_rows(n: int, columns: int) -> str:
    return (
        f"With {n:,} rows for {columns} columns, only gross outliers can be told from the bulk. "
        "Use more rows or fewer columns."
    )


@_words
def _doubtful_groups(n: int, counts: dict[str, int]) -> str:
    kinds = ", ".join(f"{status}: {count:,}" for status, count in counts.items())
    return (
        f"{sum(counts.values()):,} of {plural(n, 'group')} had no fit or a doubtful one ({kinds}). "
        "Each group's status says which."
    )


@_words
def _alike_labels(labels: Sequence[Sequence[str]]) -> str:
    shown = "; ".join(" and ".join(map(repr, alike)) for alike in labels[:3])
    return (
        "Some labels differ only in case, spaces, full stops or the width of their letters "
        f"({shown}{'; ...' * (len(labels) > 3)}), and were fitted as separate groups. If they name "
        "one group, mend them."
    )


@_words
def _none_fits(family: str, pvalue: float, distance: float) -> str:
    return (
        f"None of these families fits: the bulk departs even from the best, {family} "
        f"(p = {rough(pvalue)}), whose distribution function is off by up to {rough(distance)}."
    )


@_words
def _remark(text: str) -> str:
    """A family's own doubt, which it words itself."""
    return text


@_words
def _in_sample(name: str, diagnostic: Diagnostic) -> str:
    return f"In {name}: {word(diagnostic)}"


@_words
def _tail_in_a_test(**_: Any) -> str:
    core = say("method=MLq(tail='junk')", "--tail junk")
    return (
        "The rows have a long tail that looks real. The test is of the centre of the bulk, which "
        f"may differ from the mean; {at_q(1)} tests the mean. If the tail is junk, use {core}."
    )
