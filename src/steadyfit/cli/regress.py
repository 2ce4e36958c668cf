"""``steadyfit regress``."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options
from steadyfit.cli.options import ASKED, MODEL, option
from steadyfit.progress import stage

if TYPE_CHECKING:
    from steadyfit.io import Table

EXAMPLES = options.examples(
    "steadyfit regress houses.csv 'price ~ log(area) + C(district)' --rows houses-fitted.csv",
    "steadyfit regress claims.xlsx 'count ~ age + offset(log(years))' --family poisson",
    "steadyfit regress trial.csv 'cured ~ dose * sex' --family binomial --trials patients",
    "steadyfit regress t.csv 'Surv(h, failed) ~ volts' -f weibull --at volts=5 --quantile 0.1",
)
Formula = Annotated[str, typer.Argument(metavar="FORMULA", help="Such as 'y ~ x + C(group)'.")]
Family = Annotated[
    str,
    option(
        MODEL,
        "--family",
        "NAME",
        "normal (the default), student_t, gumbel, gev, exponential, gamma, inverse_gaussian, "
        "weibull, lognormal, loglogistic, poisson, negative_binomial, binomial or beta. For extra "
        "zeros, inflated_poisson and the like.",
        "-f",
    ),
]
Trials = Annotated[
    str | None, option(MODEL, "--trials", "N", "A binomial's trials: a number or a column.")
]
Test = Annotated[bool, option(ASKED, "--test", None, "Test each term as a whole (Wald).")]
Link = Annotated[
    str | None, option(MODEL, "--link", "NAME", "identity, log, inverse, logit, probit or cloglog.")
]
Dispersion = Annotated[
    list[str] | None,
    option(
        MODEL,
        "--dispersion",
        "FORMULA",
        "Model the scale, as in '~ group'; or a parameter by name, as in 'df ~ x'.",
    ),
]
Inflation = Annotated[
    str | None,
    option(MODEL, "--inflation", "FORMULA", "Model the share of extra zeros, as in '~ age'."),
]
Cluster = Annotated[
    str | None,
    option(MODEL, "--cluster", "NAME", "The column that groups rows which may be alike."),
]
Ratios = Annotated[bool, option(ASKED, "--ratios", None, "Rate, odds or time ratios.")]
Hypothesis = Annotated[
    list[str] | None, option(ASKED, "--hypothesis", "TEXT", "Test equations such as 'a = b'.")
]
Contrast = Annotated[
    list[str] | None,
    option(
        ASKED, "--contrast", "TEXT", "Estimate a sum such as 'a - b'; with --ratios, as a ratio."
    ),
]
Against = Annotated[
    list[str] | None,
    option(ASKED, "--against", "FORMULA", "Test against a nested model, such as '~ x' (anova)."),
]
At = Annotated[
    list[str] | None,
    option(ASKED, "--at", "VALUES", "Predict at a row such as 'temp=130,supplier=a'."),
]
Quantile = Annotated[
    list[float] | None, option(ASKED, "--quantile", "P", "With --at, predict this quantile.")
]
Survival = Annotated[
    list[float] | None,
    option(ASKED, "--survival", "X", "With --at, predict the chance of exceeding X."),
]
_INPUTS_SHOWN = 10

# A name in backticks; text in quotes; or a word that is neither a function nor a keyword argument.
_TOKEN = re.compile(
    r"""`([^`]*)`|'[^']*'|"[^"]*"|(?<![\w.])([^\W\d][\w.]*)(?![\w.]|\s*(?:\(|=[^=]))"""
)


def regress(
    *,
    file: options.File,
    formula: Formula,
    family: Family = "normal",
    link: Link = None,
    dispersion: Dispersion = None,
    inflation: Inflation = None,
    cluster: Cluster = None,
    trials: Trials = None,
    counts: options.Counts = None,
    weights: options.Weights = None,
    outputs: options.Outputs,
    test: Test = False,
    ratios: Ratios = False,
    hypothesis: Hypothesis = None,
    contrast: Contrast = None,
    against: Against = None,
    at: At = None,
    quantile: Quantile = None,
    survival: Survival = None,
    method: options.Lq,
    tail: options.Treatment = None,
    reading: options.Reading,
    threads: options.Threads = None,
) -> None:
    """Fit a regression to the columns of a file, and list the outliers."""
    import numpy as np

    from steadyfit.api.anova import anova
    from steadyfit.cli import findings, saving, selection
    from steadyfit.cli.variables import for_display, read_labels, read_place, read_variables
    from steadyfit.models.linear.response import Response

    with checking_options():
        lq = method.build(tail)
        response = Response.named(family)
        response.relinked(link)
        if (quantile or survival) and not at:
            raise ValueError("--quantile and --survival need --at, the row at which to predict.")
        saving.check(outputs, file)
        table = selection.open_table(file, reading, threads)
        formula = _respelt(formula, table)
        left = formula.partition("~")[0]
        scales = dict(
            _sides(text, next(iter(response.others), ""), table) for text in dispersion or []
        )
        zeros = inflation and _sides(inflation, "", table)[1]
        nested = [left + _sides(text, "", table)[1] for text in against or []]
        amounts = selection.find_amounts(table, counts, weights)
        with stage("Reading"):
            variables = read_variables(formula, table)
            for other in [*(left + text for text in [*scales.values(), zeros] if text), *nested]:
                variables |= {
                    k: v for k, v in read_variables(other, table).items() if k not in variables
                }
            # The library converts any column whose name is a part of one that is used.
            unused = np.broadcast_to(0.0, table.size)
            data = dict.fromkeys(table.columns, unused) | variables
            size = trials and (int(trials) if trials.isdecimal() else table.find(trials))
            data |= {size: table.numbers(size)} if size and isinstance(size, str) else {}
            per_row = selection.read_amounts(table, amounts)
            places = {text: read_place(text, variables, table) for text in at or []}
            model: dict[str, Any] = {
                "link": link,
                "dispersion": scales or None,
                "inflation": zeros,
                "trials": size,
            }
            model |= {"cluster": cluster and read_labels(table, cluster), "method": lq} | per_row
        output.tell(table.description)
        with stage("Fitting"):
            result, *others = (
                _fit(text, data, family, n_jobs=threads, **model) for text in [formula, *nested]
            )
            asked = {
                "ratios": ratios and result.ratios(),
                "hypotheses": hypothesis and result.wald_test(*hypothesis),
                "contrasts": contrast and result.contrast(contrast, exponentiate=ratios),
                "anova": others and anova(result, *others),
            }
            more = findings.Findings(
                [result.wald_test().summary()] if test else [],
                {name: found.to_dict() for name, found in asked.items() if found},
            )
            more.tables.extend(found.summary() for found in asked.values() if found)
            if places:
                shown_table, more.entries["predictions"] = _predictions(
                    result, places, quantile, survival, size if isinstance(size, int) else None
                )
                more.tables.append(shown_table)
    spread = float(np.nanmedian(np.abs(result.residuals)))
    columns: dict[str, Any] = {
        "fitted": saving.shortened(result.fitted, spread),
        "residual": saving.shortened(result.residuals, spread),
    }
    inputs = {name: for_display(data[name]) for name in list(variables)[:_INPUTS_SHOWN]}
    shown = inputs | {name + " " * (name in inputs): column for name, column in columns.items()}
    chosen = selection.Selection(table, left.strip(" `"), data, shown, digits=15)
    source = saving.source_of(chosen, [], options.Recording(counts=counts, weights=weights))
    saving.save(outputs, result, chosen, source=source, inputs=inputs, **columns)
    findings.show(result, more, chosen, json=outputs.json)


def _sides(text: str, name: str, table: "Table") -> tuple[str, str]:
    """Return what stands left of ~, or else ``name``; and the rest, from the ~ on."""
    left, _, right = text.rpartition("~")
    return left.strip() or name, _respelt(f"~ {right.strip()}", table)


def _predictions(
    result: Any,
    places: dict[str, Any],
    quantiles: list[float] | None,
    times: list[float] | None,
    trials: int | None,
) -> tuple[Any, list[dict[str, Any]]]:
    """Return what is predicted at each place, as a table and as plain values."""
    from steadyfit.display import Summary, finite_or_none, interval, number

    asked: dict[str, dict[str, float]] = {
        f"quantile {p:g}": {"quantile": p} for p in quantiles or []
    }
    asked |= {f"P(above {x:g})": {"survival": x} for x in times or []}
    rows, entries = [], []
    for text, place in places.items():
        for name, what in (asked or {result.quantity: {}}).items():
            found = result.predict(place, interval="confidence", trials=trials, **what)
            value, low, high = (float(part[0]) for part in found)
            error = min(value - low, high - value) / 2
            rows.append([text, name, number(value, error), interval(low, high, error)])
            numbers = zip(found._fields, map(finite_or_none, (value, low, high)), strict=True)
            entries.append({"at": text, "of": name, **dict(numbers)})
    return Summary("Predictions", ["at", "", "estimate", "95% interval"], rows), entries


def _fit(*_arguments: Any, **_options: Any) -> Any:
    """A formula sees its caller's variables, so this caller has none that a column might mean."""
    import steadyfit.api.regress as _regression

    return _regression.regress(*_arguments, **_options)


def _respelt(formula: str, table: "Table") -> str:
    """Spell each column in a formula as the file does."""
    from steadyfit.cli.variables import in_formula
    from steadyfit.io.spelling import fold

    known = set(map(fold, table.columns))

    def respell(token: re.Match[str]) -> str:
        name = token[1] or token[2]
        if not name or name in table.columns or fold(name) not in known:
            return token[0]
        return in_formula(table.find(name))

    return _TOKEN.sub(respell, formula)
