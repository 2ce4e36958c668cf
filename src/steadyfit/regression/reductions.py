"""Terms that call a well-known function of a whole column, such as ``x.mean()``.

Trying a term on a few rows misses those that change only rare ones, as ``x.fillna(x.mean())`` does.
"""

import ast
import re
from collections.abc import Iterable
from typing import Any

_SUMMARIES = "mean average median mode quantile percentile std var sem min max amin amax ptp sum"
_BY_ORDER = "rank rankdata qcut shift diff cumsum cumprod cummin cummax ffill bfill interpolate"
_BY_GROUP = "rolling expanding ewm groupby value_counts nunique duplicated winsorize zscore len"
_OF_ALL_ROWS = frozenset(f"{_SUMMARIES} {_BY_ORDER} {_BY_GROUP}".split())
# Stands for a name in backticks, which Python cannot parse.
_QUOTED = "_quoted_column"


def reads_other_rows(expression: str, columns: Iterable[Any]) -> bool:
    try:
        tree = ast.parse(re.sub(r"`[^`]*`", _QUOTED, expression), mode="eval")
    except SyntaxError:
        return False  # a column's own name
    names = {*map(str, columns), _QUOTED, "Q"}
    if expression in names:
        return False
    return any(_reduces(node, names) for node in ast.walk(tree) if isinstance(node, ast.Call))


def _reduces(call: ast.Call, columns: set[str]) -> bool:
    function = call.func
    name = getattr(function, "attr", None) or getattr(function, "id", "")
    if name.removeprefix("nan") not in _OF_ALL_ROWS:
        return False
    subjects = call.args[:1]
    if isinstance(function, ast.Attribute) and _mentions(function.value, columns):
        subjects = [function.value]
    return any(_mentions(node, columns) and not _is_by_row(call, node) for node in subjects)


def _is_by_row(call: ast.Call, subject: ast.expr) -> bool:
    """Return whether the call runs across several columns, or along each row's own text."""
    if isinstance(subject, ast.List | ast.Tuple):
        return True
    if isinstance(subject, ast.Attribute) and subject.attr == "str":
        return True
    return not isinstance(subject, ast.Name) and any(k.arg == "axis" for k in call.keywords)


def _mentions(node: ast.expr, columns: set[str]) -> bool:
    return any(isinstance(part, ast.Name) and part.id in columns for part in ast.walk(node))
