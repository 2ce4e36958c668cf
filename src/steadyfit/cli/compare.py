"""``steadyfit compare``."""

from typing import Annotated, Any

from steadyfit.cli import options
from steadyfit.cli.failures import checking_options
from steadyfit.progress import stage

EXAMPLES = options.examples(
    "steadyfit compare times.csv",
    "steadyfit compare claims.xlsx --column loss --family lognormal,gamma,pareto",
    "steadyfit compare visits.csv --family 'poisson,2 poisson,poisson + mass at 0'",
    "steadyfit compare pumps.csv --column hours --event failed --report pumps.html",
)

Families = Annotated[
    list[str] | None,
    options.option(
        options.MODEL,
        "--family",
        "NAMES",
        "The families to try, with commas between; by default all, with their mixtures and "
        "point masses. May be repeated.",
        "-f",
    ),
]


def compare(
    *,
    file: options.File,
    column: options.Column = None,
    family: Families = None,
    outputs: options.Outputs,
    asked: options.Questions,
    recording: options.Recording,
    method: options.Method,
    reading: options.Reading,
    threads: options.Threads = None,
) -> None:
    """Rank distributions by how well they describe a column of a file.

    The outliers, the rows' weights and whatever else is estimated are those of the best.
    """
    from steadyfit.api import fit as fitting
    from steadyfit.cli import answers, findings, saving, selection
    from steadyfit.comparison.selection import candidates

    with checking_options():
        # A mistyped option should not have to wait for a large file.
        model: dict[str, Any] = {"method": method.build(asked.treatment), "n_jobs": threads}
        model |= recording.arguments(has_column=column is not None)
        asked.check()
        names = [name.strip() for name in ",".join(family or ()).split(",") if name.strip()]
        families = candidates(names) if family else None
        saving.check(outputs, file)
        table = selection.open_table(file, reading, threads)
        chosen = selection.select(table, [] if column is None else [column], recording)
        model |= chosen.per_row
        with stage("Fitting each family"):
            ranking = fitting.compare(chosen.values, families, **model)
        more = answers.answer(ranking.best, asked, threads)
    saving.save(outputs, ranking, chosen, fit=ranking.best, quantiles=asked.quantile or ())
    if not outputs.json:
        more.tables.insert(0, ranking.best.summary())
    findings.show(ranking, more, chosen, json=outputs.json, fit=ranking.best)
