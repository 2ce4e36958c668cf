"""``steadyfit curve``."""

from dataclasses import dataclass
from typing import Annotated, Any

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options
from steadyfit.cli.options import MODEL, Text, Texts, option
from steadyfit.progress import stage

EXAMPLES = options.examples(
    "steadyfit curve assay.csv --x dose --y response --model dose_response --report assay.html",
    "steadyfit curve decay.csv --x time --y clicks --model exponential_decay --family poisson",
    "steadyfit curve rates.xlsx --x conc --y rate --model michaelis_menten --by enzyme",
)
_CURVES = (
    "exponential_decay, exponential_growth, power_law, michaelis_menten, logistic, dose_response, "
    "gaussian or lorentzian."
)
Predictor = Annotated[str, option(MODEL, "--x", "NAME", "The column of the predictor.", "-x")]
Response = Annotated[str, option(MODEL, "--y", "NAME", "The column of the response.", "-y")]
Name = Annotated[str, option(MODEL, "--model", "NAME", _CURVES)]
By = Annotated[
    Texts,
    option(MODEL, "--by", "NAME", "Fit a curve to each group of this column. May be repeated."),
]


@dataclass(frozen=True)
class Parameters:
    fixed: Annotated[
        Texts,
        option(
            MODEL, "--fixed", "NAME=VALUE", "Hold a parameter, such as baseline=0. May be repeated."
        ),
    ] = None
    p0: Annotated[
        Texts, option(MODEL, "--p0", "NAME=VALUE", "Start a parameter here. May be repeated.")
    ] = None


@dataclass(frozen=True)
class Scatter:
    family: Annotated[
        str, option(MODEL, "--family", "NAME", "normal (the default), or poisson for counts.", "-f")
    ] = "normal"
    noise: Annotated[
        str,
        option(
            MODEL, "--noise", "KIND", "constant, growing with the curve, or auto (the default)."
        ),
    ] = "auto"
    sigma: Annotated[
        Text, option(MODEL, "--sigma", "NAME", "The column of each row's standard deviation.")
    ] = None
    absolute_sigma: Annotated[
        bool, option(MODEL, "--absolute-sigma", None, "Do not rescale --sigma to the residuals.")
    ] = False


def curve(
    *,
    file: options.File,
    x: Predictor,
    y: Response,
    model: Name,
    by: By = None,
    parameters: Parameters,
    scatter: Scatter,
    outputs: options.Outputs,
    method: options.Lq,
    tail: options.Treatment = None,
    reading: options.Reading,
) -> None:
    """Fit a decay, a peak, a dose response or another curve, and list the outliers."""
    import numpy as np

    from steadyfit.api.curve_fit import curve_fit
    from steadyfit.cli import findings, saving, selection
    from steadyfit.errors import DataError
    from steadyfit.models.curve.named import named_curve
    from steadyfit.models.curve.rows import Labelled

    with checking_options():
        named_curve(model)
        chosen: dict[str, Any] = {
            "method": method.build(tail),
            "fixed": options.fixed_from(parameters.fixed),
            "p0": options.fixed_from(parameters.p0, "--p0"),
            "family": scatter.family.lower(),
            "noise": scatter.noise.lower(),
            "absolute_sigma": scatter.absolute_sigma,
        }
        if scatter.absolute_sigma and scatter.sigma is None:
            raise ValueError("--absolute-sigma needs the column of --sigma.")
        saving.check(outputs, file)
        table = selection.open_table(file, reading)
        x, y, groups = table.find(x), table.find(y), list(dict.fromkeys(map(table.find, by or ())))
        if len({x, y, *groups}) < 2 + len(groups):
            raise ValueError("--x, --y and --by must name different columns.")
        with stage("Reading"):
            inputs = {name: table.numbers(name) for name in (x, y)}
            labels = selection.joined_labels([table.labels(group) for group in groups])
            if scatter.sigma is not None:
                sigma = chosen["sigma"] = table.numbers(name := table.find(scatter.sigma))
                for row in np.flatnonzero(sigma <= 0)[:1]:
                    raise DataError(
                        f"{table.place(row, name)}: --sigma needs a number above 0, not "
                        f"{sigma[row]:g}. Correct it."
                    )
        output.tell(table.description)
        with stage("Fitting"):
            result = curve_fit(model, Labelled(x, inputs[x]), inputs[y], by=labels, **chosen)
    columns, shown = saving.fitted_columns(result, inputs)
    source = selection.source_of([y], [], options.Recording())
    rows = selection.Selection(table, y, inputs, shown, labels, digits=15, source=source)
    saving.save(outputs, result, rows, **columns)
    findings.show(result, findings.Findings(), rows, json=outputs.json)
