"""``steadyfit fit``."""

from typing import Annotated, Any

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options
from steadyfit.cli.options import MODEL, Texts, option
from steadyfit.progress import stage

EXAMPLES = options.examples(
    "steadyfit fit times.csv",
    "steadyfit fit times.csv --family normal --rows flagged.csv --report times.html",
    "steadyfit fit requests.csv.gz --column latency --family lognormal --quantile 0.99",
    "steadyfit fit plant.xlsx --sheet March --column life --by machine --family weibull",
    "steadyfit fit errors.txt --family normal --fixed mean=0 --q 0.8",
    "steadyfit fit times.csv --family gamma --method hellinger --set bandwidth=plug-in",
    "steadyfit fit pumps.csv --column hours --event failed --family weibull --tail 5000",
    "steadyfit fit wells.csv --column lead --inequalities --family lognormal --bootstrap 1000",
    "steadyfit fit people.csv -c height -c weight --family multivariate_normal",
    "steadyfit fit rain.csv --threshold 30 --return-level 100 --per-year 365.25",
    "cat counts.txt | steadyfit fit - --family poisson --json",
)
_CHOSEN = (
    "The {} family was chosen automatically. To see the ranking, run steadyfit compare on the "
    "same data; to choose another, give --family."
)

Family = Annotated[
    str | None,
    option(
        MODEL,
        "--family",
        "NAME",
        "Such as normal, gamma, poisson, multivariate_normal, or any name in scipy.stats; or a "
        "mixture, as in '2 normal', 'gamma mixture' or 'poisson + mass at 0'. By "
        "default, the best of steadyfit compare.",
        "-f",
    ),
]
Columns = Annotated[
    Texts,
    option(
        MODEL,
        "--column",
        "NAME",
        "The column, if more than one holds numbers. Repeat it for multivariate_normal.",
        "-c",
    ),
]
By = Annotated[
    Texts,
    option(MODEL, "--by", "NAME", "Fit each group of this column by itself. May be repeated."),
]
Fixed = Annotated[
    Texts,
    option(MODEL, "--fixed", "NAME=VALUE", "Hold a parameter at a known value. May be repeated."),
]
Shift = Annotated[
    bool, option(MODEL, "--shift", None, "Also fit the threshold of a family that begins at 0.")
]
Threshold = Annotated[
    float | None,
    option(MODEL, "--threshold", "X", "Fit only the excesses over X, by default with genpareto."),
]


def fit(
    *,
    file: options.File,
    family: Family = None,
    column: Columns = None,
    by: By = None,
    fixed: Fixed = None,
    shift: Shift = False,
    threshold: Threshold = None,
    outputs: options.Outputs,
    asked: options.Questions,
    recording: options.Recording,
    method: options.Method,
    reading: options.Reading,
    threads: options.Threads = None,
) -> None:
    """Fit a distribution to a column of a file, and list the outliers."""
    from steadyfit.cli import saving, selection
    from steadyfit.families.composite import Inflated, Mixture, is_table_mixture, resolve_model
    from steadyfit.families.resolve import is_multivariate
    from steadyfit.models.variable.spec import Spec

    with checking_options():
        # A mistyped option should not have to wait for a large file.
        known, columns = options.fixed_from(fixed), column or []
        model: dict[str, Any] = {"fixed": known or None, "shift": shift, "n_jobs": threads}
        model["method"] = method.build(asked.treatment)
        model |= recording.arguments(has_column=bool(columns))
        asked.check()
        if threshold is not None:
            if outputs.rows or outputs.report:
                raise ValueError("--rows and --report do not apply with --threshold.")
            model["threshold"], family = threshold, family or "genpareto"
        if jointly := is_multivariate(family) or is_table_mixture(family):
            _refuse_jointly(asked, recording, by)
        elif len(columns) > 1:
            raise ValueError("To fit several columns jointly, give --family multivariate_normal.")
        elif family is not None:
            if not isinstance(named := resolve_model(family, shift=shift), Mixture | Inflated):
                Spec.checked(named, known)
        elif by or known or shift:
            raise ValueError("--by, --fixed and --shift need --family.")
        saving.check(outputs, file)
        table = selection.open_table(file, reading, threads)
        chosen = selection.select(table, columns, recording, by=by or [], jointly=jointly)
        from steadyfit import fit_many
        from steadyfit.api import fit as fitting
        from steadyfit.cli import answers, findings

        model |= chosen.per_row
        with stage("Fitting"):
            result: Any = (
                fit_many(chosen.values, family, by=chosen.labels, **model)
                if by
                else fitting.fit(chosen.values, family, **model)
            )
        more = answers.answer(result, asked, threads)
    added: dict[str, Any] = {}
    if jointly and outputs.rows:
        added["distance"] = saving.shortened(result.distances)
    remark = "" if family else _CHOSEN.format(result.family)
    saving.save(outputs, result, chosen, quantiles=asked.quantile or (), remark=remark, **added)
    if remark and outputs.json:
        output.tell(remark)
    elif remark:
        more.tables.insert(0, remark)
    findings.show(result, more, chosen, json=outputs.json)


def _refuse_jointly(asked: options.Questions, recording: options.Recording, by: Texts) -> None:
    for name, given in {
        "--by": by,
        "--quantile": asked.quantile,
        "--tail": asked.limits,
        "--return-level": asked.return_level,
        "--mean": asked.mean,
        "--test": asked.test,
        "Censoring": recording.has_intervals,
    }.items():
        if given:
            raise ValueError(f"{name} does not apply to the multivariate normal. Leave it out.")
