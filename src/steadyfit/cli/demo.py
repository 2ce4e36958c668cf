"""``steadyfit demo``."""

from steadyfit.cli import output


def demo() -> None:
    """Fit a classic data set that has two outliers."""
    from steadyfit import datasets, fit

    times = datasets.newcomb()
    result = fit(times, "normal")
    robust, plain = result.params, result.mle
    outliers = " and ".join(f"{value:g}" for value in times[result.outliers])
    output.show(
        f"In 1882 Simon Newcomb timed light over a fixed path {len(times)} times. The values are "
        "in nanoseconds above 24,800. A few of his readings went wrong.",
        result.summary(),
        f"The readings {outliers} lie far from the rest. They drag the plain fit's average "
        f"(mean) down to {plain['mean']:.1f} and widen its spread (sd) to {plain['sd']:.1f}. "
        f"steadyfit finds them by itself and describes the rest: an average of "
        f"{robust['mean']:.1f} and a spread of {robust['sd']:.1f}.",
        "Try your own file: steadyfit fit FILE --family normal",
    )
