"""``steadyfit fit``."""

from typing import Any

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options

EXAMPLES = options.examples(
    "steadyfit fit times.csv",
    "steadyfit fit times.csv --family normal",
    "steadyfit fit requests.csv.gz --column latency --family lognormal --quantile 0.99",
    "steadyfit fit plant.xlsx --sheet March --column life --by machine --family weibull",
    "steadyfit fit errors.txt --family normal --fixed mean=0 --q 0.8",
    "steadyfit fit times.csv --family gamma --method hellinger --set bandwidth=plug-in",
    "cat counts.txt | steadyfit fit - --family poisson --json",
)


def fit(
    file: options.File,
    family: options.Family = None,
    column: options.Column = None,
    by: options.By = None,
    quantile: options.Quantiles = None,
    fixed: options.Fixed = None,
    shift: options.Shift = False,
    method_name: options.Method = "mlq",
    q: options.Q = "auto",
    raw: options.Raw = False,
    settings: options.Settings = None,
    json: options.Json = False,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
) -> None:
    """Fit a distribution to a column of a file, and list the outliers."""
    from steadyfit import fitting
    from steadyfit.cli import findings
    from steadyfit.cli.selection import select
    from steadyfit.engine.model import Model
    from steadyfit.families.resolve import resolve_family
    from steadyfit.io import read_table

    with checking_options():
        method = options.method_from(method_name, q, raw, settings)
        known = options.fixed_from(fixed)
        probabilities = options.probabilities_from(quantile)
        if family is not None:
            # A mistyped name should not have to wait for a large file.
            Model.checked(resolve_family(family, shift=shift), known)
        elif by or known or shift:
            raise ValueError("--by, --fixed and --shift need --family.")
        table = read_table(
            file,
            sheet=sheet,
            separator=separator,
            decimal=decimal,
            header=header,
            missing=missing or (),
            encoding=encoding,
        )
        chosen = select(table, column, by or [])
        model: dict[str, Any] = {"method": method, "fixed": known, "shift": shift}
        result = (
            fitting.fit_many(chosen.values, family, by=chosen.labels, **model)
            if by
            else fitting.fit(chosen.values, family, **model)
        )
    if json:
        output.show_json(findings.as_dict(result, probabilities))
        findings.tell_outliers(result, chosen)
    else:
        output.show(*findings.as_tables(result, probabilities, chosen))
