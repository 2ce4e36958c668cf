"""The options that commands share, and their translation into the library's arguments."""

import dataclasses
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from steadyfit.methods import Hellinger, MLq


def examples(*commands: str) -> str:
    """Return the end of a help page; the leading backspace stops it from being rewrapped."""
    return "\n  ".join(["\b\nExamples:", *commands])


def option(section: str, name: str, metavar: str | None, text: str, *short: str) -> Any:
    return typer.Option(
        name, *short, metavar=metavar, help=text, show_default=False, rich_help_panel=section
    )


MODEL, _METHOD, _RECORD = "What to fit", "Method", "How the data were recorded"
ASKED, OUTPUT, _FILE = "What else to estimate", "Output", "How to read the file (rarely needed)"

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV or other text, Excel, Parquet or JSON, gzipped or not; a folder or a quoted "
        "pattern of such files; or - for standard input.",
    ),
]
Column = Annotated[
    str | None,
    option(MODEL, "--column", "NAME", "The column to fit, if more than one holds numbers.", "-c"),
]
Text = str | None
Texts = list[str] | None
Counts = Annotated[
    Text, option(_RECORD, "--counts", "NAME", "The column of how often each row occurs.")
]
Weights = Annotated[Text, option(_RECORD, "--weights", "NAME", "The column of sampling weights.")]
Threads = Annotated[
    int | None,
    typer.Option(
        "--threads",
        metavar="N",
        min=1,
        help="How many threads to use; by default one for each core.",
        show_default=False,
    ),
]
Json = Annotated[bool, option(OUTPUT, "--json", None, "Print the result as JSON.")]
Force = Annotated[
    bool, option(OUTPUT, "--force", None, "Replace a file even if it is no earlier output.")
]
_TREATMENTS = ("junk", "real")
Treatment = Annotated[
    Text,
    option(
        _METHOD,
        "--tail",
        "junk|real",
        "Whether to discount a heavy tail as junk, or keep it as real.",
    ),
]


@dataclass(frozen=True)
class Lq:
    q: Annotated[
        str,
        option(
            _METHOD,
            "--q",
            "Q",
            "A number above 0: lower discounts outliers more, and 1 is maximum likelihood. "
            "Or auto (the default); for one column also efficiency, windham or bootstrap.",
        ),
    ] = "auto"
    raw: Annotated[
        bool, option(_METHOD, "--raw", None, "Leave out the bias correction. Needs --q.")
    ] = False
    settings: Annotated[
        Texts,
        option(
            _METHOD,
            "--set",
            "NAME=VALUE",
            "Any other option of the method, such as start=mle. May be repeated.",
        ),
    ] = None

    def build(self, tail: str | None) -> Any:
        return method_from("mlq", self.q, self.raw, self.settings, tail)


@dataclass(frozen=True)
class Method(Lq):
    name: Annotated[
        str,
        option(
            _METHOD,
            "--method",
            "NAME",
            "mlq (maximum Lq-likelihood; the default) or hellinger, which takes such settings as "
            "density=mixed and bandwidth=plug-in.",
            "-m",
        ),
    ] = "mlq"

    def build(self, tail: str | None) -> Any:
        return method_from(self.name, self.q, self.raw, self.settings, tail)


AMOUNTS = ("counts", "weights")
CENSORING = ("censored", "left_censored", "event", "inequalities", "low", "high")


@dataclass(frozen=True)
class Recording:
    counts: Counts = None
    weights: Weights = None
    censored: Annotated[
        Text,
        option(
            _RECORD,
            "--censored",
            "NAME",
            "The column that marks (1, yes, censored) rows whose true value is higher. "
            "Here and in the next two, NAME=TEXT names another mark.",
        ),
    ] = None
    left_censored: Annotated[
        Text,
        option(_RECORD, "--left-censored", "NAME", "Likewise, rows whose true value is lower."),
    ] = None
    event: Annotated[
        Text,
        option(
            _RECORD,
            "--event",
            "NAME",
            "The column that marks (1, yes, failed) lifetimes that ended; the rest are censored.",
        ),
    ] = None
    inequalities: Annotated[
        bool,
        option(_RECORD, "--inequalities", None, "Read cells such as <0.5 and >100 as censored."),
    ] = False
    low: Annotated[
        Text,
        option(_RECORD, "--low", "NAME", "The column of each row's least value; empty if none."),
    ] = None
    high: Annotated[
        Text, option(_RECORD, "--high", "NAME", "The column of its greatest value; empty if none.")
    ] = None
    truncated: Annotated[
        Text,
        option(
            _RECORD,
            "--truncated",
            "LOW:HIGH",
            "Only values in this range were kept, such as 1: or 0:500.",
        ),
    ] = None
    resolution: Annotated[
        float | None,
        option(
            _RECORD,
            "--resolution",
            "STEP",
            "The step to which values were rounded; 0 if they were not.",
        ),
    ] = None

    @property
    def _kinds(self) -> int:
        columns = self.censored, self.left_censored, self.event, self.low
        return self.inequalities + sum(name is not None for name in columns)

    @property
    def has_intervals(self) -> bool:
        return self._kinds > 0

    def arguments(self, *, has_column: bool) -> dict[str, Any]:
        """Check the options, and return those that the fit takes as they are."""
        if (self.low is None) != (self.high is None) or (self.low is not None and has_column):
            raise ValueError("--low and --high go together, in place of --column.")
        if self._kinds > 1:
            raise ValueError(
                "Give only one of --censored, --left-censored, --event, --inequalities, and "
                "--low with --high."
            )
        window = None
        if self.truncated is not None:
            low, colon, high = map(str.strip, self.truncated.partition(":"))
            if not colon:
                raise ValueError("--truncated takes LOW:HIGH, such as 0:500, 1: or :500.")
            window = tuple(_number("--truncated", end) if end else None for end in (low, high))
            if not (-math.inf if window[0] is None else window[0]) < (
                math.inf if window[1] is None else window[1]
            ):
                raise ValueError("--truncated needs its low end first, and below its high end.")
        return {"truncated": window, "resolution": self.resolution}


@dataclass(frozen=True)
class Questions:
    quantile: Annotated[
        list[float] | None,
        option(ASKED, "--quantile", "P", "A quantile, such as 0.99. May be repeated."),
    ] = None
    tail: Annotated[
        Texts,
        option(
            ASKED,
            "--tail",
            "X",
            "The probability of a value above X. Or a word: junk discounts a heavy tail, and "
            "real keeps it. May be repeated.",
        ),
    ] = None
    return_level: Annotated[
        list[float] | None,
        option(
            ASKED,
            "--return-level",
            "YEARS",
            "The value exceeded once in so many years. May be repeated.",
        ),
    ] = None
    per_year: Annotated[
        float, option(ASKED, "--per-year", "N", "The rows that a year gives; 1 by default.")
    ] = 1.0
    mean: Annotated[bool, option(ASKED, "--mean", None, "The mean of the fitted distribution.")] = (
        False
    )
    test: Annotated[
        bool, option(ASKED, "--test", None, "Test the goodness of fit of the bulk.")
    ] = False
    bootstrap: Annotated[
        int | None,
        option(ASKED, "--bootstrap", "N", "Errors and intervals from N resamples, such as 1000."),
    ] = None
    seed: Annotated[int, option(ASKED, "--seed", "N", "Seeds the resamples; 0 by default.")] = 0

    @property
    def limits(self) -> list[float]:
        """The numbers given to --tail."""
        texts = (text for text in self.tail or () if text.lower() not in _TREATMENTS)
        return [_number("--tail", text, "30, or junk or real") for text in texts]

    @property
    def treatment(self) -> str | None:
        """The word given to --tail."""
        words = {text.lower() for text in self.tail or ()}.intersection(_TREATMENTS)
        if len(words) > 1:
            raise ValueError("Give --tail junk or --tail real, not both.")
        return min(words, default=None)

    def check(self) -> None:
        from steadyfit.inference.bootstrap import MAX_REPLICATES

        for p in self.quantile or ():
            if not 0 < p < 1:
                hint = f" For {p:g}%, give {p / 100:g}." if 1 < p < 100 else ""
                raise ValueError(f"--quantile must lie between 0 and 1, not {p:g}.{hint}")
        if not all(map(math.isfinite, self.limits)):
            raise ValueError("--tail needs a finite number.")
        if self.bootstrap is not None and not 2 <= self.bootstrap <= MAX_REPLICATES:
            raise ValueError(f"--bootstrap takes from 2 to {MAX_REPLICATES:,} resamples.")
        if not all(
            1 < years * self.per_year < 1e15 and years > 0 for years in self.return_level or ()
        ):
            raise ValueError("--return-level times --per-year must be a number of rows above 1.")
        if self.seed < 0:
            raise ValueError("--seed must be 0 or more.")


@dataclass(frozen=True)
class Outputs:
    rows: Annotated[
        Text,
        option(OUTPUT, "--rows", "FILE", "Write the rows as CSV, with weight and outlier flag."),
    ] = None
    report: Annotated[
        Text, option(OUTPUT, "--report", "FILE", "Write one HTML page with the finding and plots.")
    ] = None
    save: Annotated[
        Text, option(OUTPUT, "--save", "FILE", "Write the fit as JSON, for steadyfit check.")
    ] = None
    json: Json = False
    force: Force = False


@dataclass(frozen=True)
class Reading:
    sheet: Annotated[
        Text, option(_FILE, "--sheet", "NAME", "A workbook's sheet, by name or number.")
    ] = None
    separator: Annotated[
        Text,
        option(_FILE, "--separator", "CHAR", "Between columns: a character, tab, space or none."),
    ] = None
    decimal: Annotated[
        Text, option(_FILE, "--decimal", "MARK", "The decimal mark: point or comma.")
    ] = None
    header: Annotated[
        int | None,
        option(_FILE, "--header", "LINE", "The line of the column names; 0 if there is none."),
    ] = None
    missing: Annotated[
        Texts,
        option(_FILE, "--missing", "TEXT", "Also skip cells with this text. May be repeated."),
    ] = None
    encoding: Annotated[
        Text, option(_FILE, "--encoding", "NAME", "The text's encoding, such as cp1252.")
    ] = None


def method_from(
    name: str, q: str, raw: bool, settings: list[str] | None, tail: str | None
) -> "MLq | Hellinger":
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
        if raw or choice != "auto" or tail is not None:
            raise ValueError(
                "--q, --raw and --tail junk or real belong to --method mlq; leave them out."
            )
        return Hellinger(**chosen)
    if raw and choice == "auto":
        raise ValueError("--raw needs --q with a number, or efficiency, windham or bootstrap.")
    if tail is not None:
        check_choice("--tail", tail.lower(), list(_TREATMENTS))
        chosen["tail"] = tail.lower()
    level = choice if choice.isalpha() else _number("--q", q)
    return methods[name](**{"q": level, "corrected": not raw} | chosen)


def _setting(text: str) -> Any:
    word = text.lower()
    try:
        return int(word) if word.isdecimal() else float(word)
    except ValueError:
        return {"true": True, "false": False, "none": None}.get(word, word)


def fixed_from(settings: list[str] | None, flag: str = "--fixed") -> dict[str, float]:
    pairs = _pairs(flag, settings, "mean=0").items()
    return {name: _number(f"{flag} {name}", value) for name, value in pairs}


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


def _number(option: str, text: str, example: str = "0.8") -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{option} needs a number such as {example}, not {text!r}.") from None
