"""The library's messages name Python arguments; here they must name options."""

import re
from collections.abc import Callable

_SETTINGS = "density|bandwidth|bin_width|alpha|kernel|start|transform|smooth_model"
_OPTIONS = "q|family|trials|resolution|by|counts"
_PHRASES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"fixed=\{([^}]*)\}": lambda m: " ".join(
        f"--fixed {name}={value.strip()}" for name, value in re.findall(r"(\w+)['\"]:([^,]+)", m[1])
    ),
    r"method=MLq\(([\d.]+)\)": r"--q \1",
    r"shift=True": "--shift",
    r"corrected=False": "--raw",
    r"truncated=\(([^,]+), ([^)]+)\)": r"--truncated \1:\2",
    rf"({_SETTINGS})=(?:'([^']*)'|(?=\w))": r"--set \1=\2",
    rf"({_OPTIONS})='([^']*)'": r"--\1 \2",
    rf"({_OPTIONS})=(?=[\s,.])": r"--\1",
    rf"({_OPTIONS}|fixed|shift|truncated)(?= (?:belongs|does not apply|says|is the))": r"--\1",
    r"Intervals\.right_censored": "--censored",
    r"Intervals\.left_censored": "--left-censored",
    r"as Intervals": "with --low and --high",
    r"compare\(\)": "steadyfit compare",
    r"conf_int\(\)": "the intervals of the fit itself",
    r"scipy\.stats\.(?=[a-z])": "--family ",
}
_PATTERNS = {re.compile(pattern): phrase for pattern, phrase in _PHRASES.items()}
# What stands in quotation marks is the user's own text.
_ANY = re.compile(rf"(?<![\w=/.-])(?:'[^']*'|{'|'.join(_PHRASES)})")


def as_options(message: str) -> str:
    """Reword a message for the command line.

    >>> as_options("Column 'shift=True' needs fixed={'n': 20}, or shift=True.")
    "Column 'shift=True' needs --fixed n=20, or --shift."
    """

    def reword(found: re.Match[str]) -> str:
        for pattern, phrase in _PATTERNS.items():
            if match := pattern.match(message, found.start()):
                return match.expand(phrase) if isinstance(phrase, str) else phrase(match)
        return found[0]

    return _ANY.sub(reword, message)
