"""``steadyfit regress``."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options
from steadyfit.cli.options import ASKED, MODEL, Text, Texts, option
from steadyfit.progress import stage

EXAMPLES = options.examples(
    "steadyfit regress houses.csv 'price ~ log(area) + C(district)' --rows houses-fitted.csv",
    "steadyfit regress claims.xlsx 'count ~ age + offset(log(years))' --family poisson",
    "steadyfit regress trial.csv 'cured ~ dose * sex' --family binomial --trials patients",
    "steadyfit regress t.csv 'Surv(h, failed) ~ volts' -f weibull --at volts=5 --quantile 0.1",
)
Formula = Annotated[str, typer.Argument(metavar="FORMULA", help="Such as 'y ~ x + C(group)'.")]
_INPUTS_SHOWN = 10


@dataclass(frozen=True)
class Model:
    family: Annotated[
        str,
        option(
            MODEL,
            "--family",
            "NAME",
            "normal (the default), student_t, gumbel, gev, exponential, gamma, inverse_gaussian, "
            "weibull, lognormal, loglogistic, poisson, negative_binomial, binomial or beta. For "
            "extra zeros, inflated_poisson and the like.",
            "-f",
        ),
    ] = "normal"
    link: Annotated[
        Text, option(MODEL, "--link", "NAME", "identity, log, inverse, logit, probit or cloglog.")
    ] = None
    dispersion: Annotated[
        Texts,
        option(
            MODEL,
            "--dispersion",
            "FORMULA",
            "Model the scale, as in '~ group'; or a parameter by name, as in 'df ~ x'.",
        ),
    ] = None
    inflation: Annotated[
        Text,
        option(MODEL, "--inflation", "FORMULA", "Model the share of extra zeros, as in '~ age'."),
    ] = None
    cluster: Annotated[
        Text, option(MODEL, "--cluster", "NAME", "The column that groups rows which may be alike.")
    ] = None
    trials: Annotated[
        Text, option(MODEL, "--trials", "N", "A binomial's trials: a number or a column.")
    ] = None
    counts: options.Counts = None
    weights: options.Weights = None


@dataclass(frozen=True)
class Questions:
    test: Annotated[bool, option(ASKED, "--test", None, "Test each term as a whole (Wald).")] = (
        False
    )
    ratios: Annotated[bool, option(ASKED, "--ratios", None, "Rate, odds or time ratios.")] = False
    hypothesis: Annotated[
        Texts, option(ASKED, "--hypothesis", "TEXT", "Test equations such as 'a = b'.")
    ] = None
    contrast: Annotated[
        Texts,
        option(
            ASKED,
            "--contrast",
            "TEXT",
            "Estimate a sum such as 'a - b'; with --ratios, as a ratio.",
        ),
    ] = None
    against: Annotated[
        Texts,
        option(
            ASKED, "--against", "FORMULA", "Test against a nested model, such as '~ x' (anova)."
        ),
    ] = None
    at: Annotated[
        Texts, option(ASKED, "--at", "VALUES", "Predict at a row such as 'temp=130,supplier=a'.")
    ] = None
    quantile: Annotated[
        list[float] | None, option(ASKED, "--quantile", "P", "With --at, predict this quantile.")
    ] = None
    survival: Annotated[
        list[float] | None,
        option(ASKED, "--survival", "X", "With --at, predict the chance of exceeding X."),
    ] = None


def regress(
    *,
    file: options.File,
    formula: Formula,
    model: Model,
    outputs: options.Outputs,
    asked: Questions,
    method: options.Lq,
    tail: options.Treatment = None,
    reading: options.Reading,
    threads: options.Threads = None,
) -> None:
    """Fit a regression to the columns of a file, and list the outliers."""
    import numpy as np

    from steadyfit.cli import findings, regression_answers, saving, selection, variables
    from steadyfit.models.linear.response import Response

    with checking_options():
        lq, response = method.build(tail), Response.named(model.family)
        response.relinked(model.link)
        if (asked.quantile or asked.survival) and not asked.at:
            raise ValueError("--quantile and --survival need --at, the row at which to predict.")
        saving.check(outputs, file)
        table = selection.open_table(file, reading, threads)
        formula = variables.respelt(formula, table)
        left, scale = formula.partition("~")[0], next(iter(response.others), "")
        scales = dict(variables.sides(text, scale, table) for text in model.dispersion or [])
        zeros = model.inflation and variables.sides(model.inflation, "", table)[1]
        nested = [left + variables.sides(text, "", table)[1] for text in asked.against or []]
        amounts = selection.find_amounts(table, model.counts, model.weights)
        with stage("Reading"):
            used = variables.read_variables(formula, table)
            for other in [*(left + text for text in [*scales.values(), zeros] if text), *nested]:
                more = variables.read_variables(other, table)
                used |= {name: column for name, column in more.items() if name not in used}
            # The library converts any column whose name is a part of one that is used.
            data = dict.fromkeys(table.columns, np.broadcast_to(0.0, table.size)) | used
            given = model.trials
            trials = given and (int(given) if given.isdecimal() else table.find(given))
            data |= {trials: table.numbers(trials)} if trials and isinstance(trials, str) else {}
            how: dict[str, Any] = selection.read_amounts(table, amounts)
            places = {text: variables.read_place(text, used, table) for text in asked.at or []}
            how["cluster"] = model.cluster and variables.read_labels(table, model.cluster)
        how |= {"link": model.link, "dispersion": scales or None, "inflation": zeros}
        how |= {"trials": trials, "method": lq, "n_jobs": threads}
        output.tell(table.description)
        with stage("Fitting"):
            result, *others = (_fit(text, data, model.family, **how) for text in [formula, *nested])
            size = trials if isinstance(trials, int) else None
            found = regression_answers.answer(result, others, asked, places, size)
    inputs = {name: variables.for_display(data[name]) for name in list(used)[:_INPUTS_SHOWN]}
    columns, shown = saving.fitted_columns(result, inputs)
    variable, recording = left.strip(" `"), options.Recording(model.counts, model.weights)
    source = selection.source_of([variable], [], recording)
    chosen = selection.Selection(table, variable, data, shown, digits=15, source=source)
    saving.save(outputs, result, chosen, inputs=inputs, **columns)
    findings.show(result, found, chosen, json=outputs.json)


def _fit(*_arguments: Any, **_options: Any) -> Any:
    """A formula sees its caller's variables, so this caller has none that a column might mean."""
    import steadyfit.api.regress as _regression

    return _regression.regress(*_arguments, **_options)
