"""The options that commands share, and their translation into the library's arguments."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from steadyfit.methods import Hellinger, MLq


def examples(*commands: str) -> str:
    """Return the end of a help page; the leading backspace stops it from being rewrapped."""
    return "\n  ".join(["\b\nExamples:", *commands])


def _option(name: str, metavar: str, text: str, *short: str) -> typer.models.OptionInfo:
    return typer.Option(name, *short, metavar=metavar, help=text, show_default=False)


File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV or other text, Excel or Parquet, gzipped or not; - for standard input.",
    ),
]
Column = Annotated[
    str | None,
    _option("--column", "NAME", "The column to fit, if more than one holds numbers.", "-c"),
]
By = Annotated[
    list[str] | None,
    _option("--by", "NAME", "Fit each group of this column by itself. May be repeated."),
]
Family = Annotated[
    str | None,
    _option(
        "--family",
        "NAME",
        "Such as normal, gamma, poisson, or any name in scipy.stats. By default, the best of "
        "steadyfit compare.",
        "-f",
    ),
]
Shift = Annotated[
    bool, typer.Option("--shift", help="Also fit the threshold of a family that begins at 0.")
]
Method = Annotated[
    str,
    _option("--method", "NAME", "mlq (maximum Lq-likelihood; the default) or hellinger.", "-m"),
]
Settings = Annotated[
    list[str] | None,
    _option(
        "--set",
        "NAME=VALUE",
        "Any other option of the method, such as density=mixed, bandwidth=plug-in, "
        "smooth_model=false or start=mle. May be repeated.",
    ),
]
Q = Annotated[
    str,
    _option(
        "--q",
        "Q",
        "A number above 0: lower discounts outliers more, and 1 is maximum likelihood. "
        "Or how to choose it: auto (the default), efficiency, windham or bootstrap.",
    ),
]
Raw = Annotated[bool, typer.Option("--raw", help="Leave out the bias correction. Needs --q.")]
Fixed = Annotated[
    list[str] | None,
    _option("--fixed", "NAME=VALUE", "Hold a parameter at a known value. May be repeated."),
]
Quantiles = Annotated[
    list[float] | None,
    _option("--quantile", "P", "Also estimate this quantile, such as 0.99. May be repeated."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

Sheet = Annotated[str | None, _option("--sheet", "NAME", "A workbook's sheet, by name or number.")]
Separator = Annotated[
    str | None,
    _option("--separator", "CHAR", "What stands between columns: a character, tab, space or none."),
]
Decimal = Annotated[str | None, _option("--decimal", "MARK", "The decimal mark: point or comma.")]
Header = Annotated[
    int | None,
    _option("--header", "LINE", "The line that holds the column names; 0 if none does."),
]
Missing = Annotated[
    list[str] | None,
    _option("--missing", "TEXT", "Also skip cells that hold this text. May be repeated."),
]
Encoding = Annotated[
    str | None, _option("--encoding", "NAME", "The text's encoding, such as cp1252.")
]


def method_from(name: str, q: str, raw: bool, settings: list[str] | None) -> "MLq | Hellinger":
    from steadyfit.methods import Hellinger, MLq, check_choice

    methods: dict[str, Any] = {"mlq": MLq, "hellinger": Hellinger}
    name, choice = name.strip().lower(), q.strip().lower()
    check_choice("method", name, list(methods))
    chosen = {
        option.replace("-", "_"): _setting(value)
        for option, value in _pairs("--set", settings, "density=mixed").items()
    }
    known = [field.name for field in dataclasses.fields(methods[name]) if field.name != "grid"]
    for option in chosen:
        check_choice(f"option of {name}", option, known)
    if name == "hellinger":
        if raw or choice != "auto":
            raise ValueError("--q and --raw belong to --method mlq; leave them out.")
        return Hellinger(**chosen)
    if raw and choice == "auto":
        raise ValueError("--raw needs --q with a number, or efficiency, windham or bootstrap.")
    level = choice if choice.isalpha() else _number("--q", q)
    return methods[name](**{"q": level, "corrected": not raw} | chosen)


def _setting(text: str) -> Any:
    word = text.lower()
    try:
        return int(word) if word.isdecimal() else float(word)
    except ValueError:
        return {"true": True, "false": False, "none": None}.get(word, word)


def fixed_from(settings: list[str] | None) -> dict[str, float]:
    pairs = _pairs("--fixed", settings, "mean=0").items()
    return {name: _number(f"--fixed {name}", value) for name, value in pairs}


def _pairs(option: str, settings: list[str] | None, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for setting in settings or ():
        name, equals, value = map(str.strip, setting.partition("="))
        if not (name and equals):
            raise ValueError(f"{option} takes NAME=VALUE, such as {example}, not {setting!r}.")
        if name in pairs:
            raise ValueError(f"{option} gives {name!r} twice.")
        pairs[name] = value
    return pairs


def probabilities_from(quantiles: list[float] | None) -> list[float]:
    for p in quantiles or ():
        if not 0 < p < 1:
            hint = f" For {p:g}%, give {p / 100:g}." if 1 < p < 100 else ""
            raise ValueError(f"--quantile must lie between 0 and 1, not {p:g}.{hint}")
    return quantiles or []


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{option} needs a number such as 0.8, not {text!r}.") from None
