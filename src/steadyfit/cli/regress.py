"""``steadyfit regress``."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options
from steadyfit.cli.options import ASKED, MODEL, option
from steadyfit.errors import DataError
from steadyfit.progress import stage

if TYPE_CHECKING:
    from steadyfit.io import Table

EXAMPLES = options.examples(
    "steadyfit regress houses.csv 'price ~ log(area) + C(district)' --rows houses-fitted.csv",
    "steadyfit regress claims.xlsx 'count ~ age + offset(log(years))' --family poisson",
    "steadyfit regress trial.csv 'cured ~ dose * sex' --family binomial --trials patients",
)
Formula = Annotated[str, typer.Argument(metavar="FORMULA", help="Such as 'y ~ x + C(group)'.")]
Family = Annotated[
    str,
    option(
        MODEL,
        "--family",
        "NAME",
        "normal (the default), exponential, gamma, poisson, negative_binomial or binomial.",
        "-f",
    ),
]
Trials = Annotated[
    str | None, option(MODEL, "--trials", "N", "A binomial's trials: a number or a column.")
]
Test = Annotated[bool, option(ASKED, "--test", None, "Test each term as a whole (Wald).")]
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
    trials: Trials = None,
    outputs: options.Outputs,
    test: Test = False,
    method: options.Lq,
    reading: options.Reading,
) -> None:
    """Fit a regression to the columns of a file, and list the outliers."""
    import numpy as np

    from steadyfit.cli import findings, saving, selection
    from steadyfit.regression.evaluation import mentioned
    from steadyfit.regression.responses import find_response

    with checking_options():
        lq = method.build()
        find_response(family)
        saving.check(outputs, file)
        table = selection.open_table(file, reading)
        formula = _respelt(formula, table)
        used = mentioned(formula, table.columns)
        variables = _variables(formula, table)
        with stage("Reading"):
            data = {name: _column(table, name) if name in used else None for name in table.columns}
            size = trials and (int(trials) if trials.isdecimal() else table.numbers(trials))
        output.tell(table.description)
        with selection.naming_lines(table), stage("Fitting"):
            result = _fit(formula, data, family, method=lq, trials=size)
    more = findings.Findings([result.wald_test().summary()] if test else [])
    spread = float(np.nanmedian(np.abs(result.residuals)))
    columns: dict[str, Any] = {
        "fitted": saving.shortened(result.fitted, spread),
        "residual": saving.shortened(result.residuals, spread),
    }
    inputs: dict[str, Any] = {name: data[name] for name in variables[:_INPUTS_SHOWN]}
    shown = inputs | {name + " " * (name in inputs): column for name, column in columns.items()}
    response = formula.partition("~")[0].strip(" `")
    chosen = selection.Selection(table, response, data, shown, digits=15)
    saving.save(outputs, result, chosen, inputs=inputs, **columns)
    findings.show(result, more, chosen, json=outputs.json)


def _fit(*_arguments: Any, **_options: Any) -> Any:
    """A formula sees its caller's variables, so this caller has none that a column might mean."""
    import steadyfit.regression as _regression

    return _regression.regress(*_arguments, **_options)


def _respelt(formula: str, table: "Table") -> str:
    """Spell each column in a formula as the file does."""
    from steadyfit.io.table import fold

    known = set(map(fold, table.columns))

    def respell(token: re.Match[str]) -> str:
        name = token[1] or token[2]
        if not name or name in table.columns or fold(name) not in known:
            return token[0]
        return _in_formula(table.find(name))

    return _TOKEN.sub(respell, formula)


def _in_formula(column: str) -> str:
    return column if column.isidentifier() else f"`{column}`"


def _variables(formula: str, table: "Table") -> list[str]:
    """Return the columns of the model, the response first. Refuse dates that are not in C()."""
    from steadyfit.regression.evaluation import mentioned
    from steadyfit.regression.formula import parse

    parsed, used, _ = parse(formula, list(table.columns), {})
    found: list[str] = []
    for factor in (factor for term in (*parsed.lhs, *parsed.rhs) for factor in term.factors):
        if factor.eval_method.value == "literal":
            continue
        names = [factor.expr] if factor.expr in used else mentioned(factor.expr, used)
        for name in names:
            # The match is loose: "date" is also found in log(`date gap`).
            if any(name != other and name in other for other in names):
                continue
            if table.holds_dates(name) and not factor.expr.startswith("C("):
                raise DataError(
                    f"{table.name}: column {name!r} holds dates or times. For a trend, add a "
                    "column of numbers to the file, such as days since the first date, and use "
                    f"that. For a separate effect of each one, write C({_in_formula(name)})."
                )
        found += names
    return list(dict.fromkeys(found))


def _column(table: "Table", name: str) -> Any:
    """A column that is mostly numbers must be all numbers; a typing error makes no factor."""
    numeric = name in table.numeric_columns() and not table.holds_dates(name)
    return table.numbers(name) if numeric else table.labels(name)
