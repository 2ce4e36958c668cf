"""One column or piece of Python code in a formula, with safe names in place of its columns."""

import ast
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

TOKEN = re.compile(
    r"""(?P<quoted>`[^`]*`)
    |(?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    |(?P<word>(?:[\w.]|[^\x00-\x7f\s])+)
    |%in%|\S""",
    re.VERBOSE,
)
# Wraps each call that reads a column, to see whether it gives one value for each row.
WATCH = "__watch__"
_FROM_NEIGHBOURS = {"ffill", "bfill", "interpolate", "lag"}
_TAKE_GAPS = {"fillna", "nan_to_num", "isna", "isnan", "isnull", "notna", "notnull", "Intervals"}
_MODULES = "np", "contr"


class Use(NamedTuple):
    """One mention of a column."""

    column: Any
    # Whole numbers are labels here. Elsewhere they become floats, so that x**2 cannot wrap round.
    exact: bool
    # The code deals with missing values itself, as x.fillna(0) does.
    takes_gaps: bool = False
    in_comparison: bool = False


@dataclass(frozen=True)
class Expression:
    label: str
    source: str = ""  # none for a bare name
    uses: dict[str, Use] = field(default_factory=dict)  # by the name in ``source``
    outside: tuple[str, ...] = ()  # names that are not columns
    calls: tuple[str, ...] = ()  # the functions called by a bare name
    outermost: str = ""  # the one of those that gives the value
    is_row_wise: bool = False  # known without trying it
    reads_neighbours: bool = False

    @property
    def columns(self) -> list[Any]:
        return list(dict.fromkeys(use.column for use in self.uses.values()))

    @property
    def required(self) -> set[Any]:
        """The columns whose gaps make a row missing, even if the code hides them as x > 0 does."""
        uses = self.uses.values()
        if filled := {use.column for use in uses if use.takes_gaps}:
            return {use.column for use in uses if use.in_comparison} - filled
        return {use.column for use in uses}


def of_name(name: str, columns: Mapping[str, Any]) -> Expression:
    """``columns`` maps each column's name as text to the name itself."""
    if name in columns:
        return Expression(name, uses={name: Use(columns[name], exact=True)}, is_row_wise=True)
    return Expression(name, outside=(name,))


def of_code(code: str, columns: Mapping[str, Any], scope: Mapping[str, Any]) -> Expression:
    prefix = "_name"
    while prefix in code:
        prefix += "_"
    plain, quoted = _without_backticks(code, columns, prefix)
    try:
        tree = ast.parse(plain.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise ValueError(
            f"The formula cannot be used: {code} is not valid Python. Put a name that has spaces "
            "or signs, or is a Python keyword, in backticks, as in log(`net price`)."
        ) from None
    if isinstance(tree, ast.Name):
        return of_name(quoted.get(tree.id, tree.id), columns)
    for node in ast.walk(tree):
        if _function(node) == "factor" and not callable(scope.get("factor")):
            node.func.id = "C"  # type: ignore[attr-defined]
    label = re.sub(rf"{prefix}\d+_", lambda name: f"`{quoted[name[0]]}`", ast.unparse(tree))
    outermost = _function(tree)
    reader = _Reader(columns, quoted, prefix, exact=outermost == "C")
    is_plain_factor = outermost == "C" and _has_one_name(tree)
    return Expression(
        label,
        ast.unparse(reader.visit(tree)),
        reader.uses,
        tuple(reader.outside),
        tuple(reader.calls),
        outermost,
        is_plain_factor and bool(reader.uses),
        reader.reads_neighbours,
    )


def _without_backticks(
    code: str, columns: Mapping[str, Any], prefix: str
) -> tuple[str, dict[str, str]]:
    """Return code that Python can parse, and what each new name in it stands for."""
    quoted: dict[str, str] = {}

    def replace(token: re.Match[str]) -> str:
        name, rest = token[0][1:-1], ""
        if not token["quoted"]:
            name = _column_at_start(token, columns)
            if not name:
                return token[0]
            rest = token[0][len(name) :]
        quoted[safe := f"{prefix}{len(quoted)}_"] = name
        return f" {safe}{rest} "

    return TOKEN.sub(replace, code), quoted


def _column_at_start(token: re.Match[str], columns: Mapping[str, Any]) -> str:
    """Return the column that begins a word, if Python would misread its name: a.b, m² or µ."""
    parts = token[0].split(".")
    if not token["word"] or not parts[0] or parts[0][0].isdecimal():
        return ""
    is_called = token.string.startswith("(", token.end())
    for count in range(len(parts) - is_called, 0, -1):
        if (name := ".".join(parts[:count])) in columns:
            return "" if name.isidentifier() and unicodedata.is_normalized("NFKC", name) else name
    return ""


def _function(node: ast.AST) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def _has_one_name(call: Any) -> bool:
    return [type(argument) for argument in call.args] == [ast.Name] and not call.keywords


class _Reader(ast.NodeTransformer):
    """Gives each mention of a column a name of its own, and notes how it is used."""

    def __init__(
        self, columns: Mapping[str, Any], quoted: dict[str, str], prefix: str, exact: bool
    ) -> None:
        self.uses: dict[str, Use] = {}
        self.outside: list[str] = []
        self.calls: list[str] = []
        self.reads_neighbours = False
        self._columns, self._quoted, self._prefix, self._exact = columns, quoted, prefix, exact
        self._compared: list[ast.AST] = []
        self._local: frozenset[str] = frozenset()
        self._takes_gaps = self._in_comparison = False

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self._local:
            return node
        return self._variable(self._quoted.get(node.id, node.id), node)

    def _variable(self, name: str, node: ast.AST) -> ast.AST:
        if name not in self._columns:
            self.outside.append(name)
            return ast.Name(name if name.isidentifier() else self._prefix)
        safe = f"{self._prefix}{len(self.uses)}"
        exact = self._exact or node in self._compared
        self.uses[safe] = Use(self._columns[name], exact, self._takes_gaps, self._in_comparison)
        return ast.Name(safe)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id in _MODULES:
            return node
        if node.attr == "isin":
            self._compared.append(node.value)
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self._compared += [node.left, *node.comparators]
        outer, self._in_comparison = self._in_comparison, True
        self.generic_visit(node)
        self._in_comparison = outer
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        exponent = getattr(node.right, "operand", node.right)
        if isinstance(node.op, ast.BitXor) and isinstance(exponent, ast.Constant):
            raise ValueError("Within a call such as I(), a power is written x**2, and not x^2.")
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function, before, took_gaps = _function(node), len(self.uses), self._takes_gaps
        if function == "Q" and [type(argument) for argument in node.args] == [ast.Constant]:
            return self._variable(str(ast.literal_eval(node.args[0])), node)
        name = getattr(node.func, "attr", function)
        self._takes_gaps |= name in _TAKE_GAPS or name in _FROM_NEIGHBOURS
        if not function or function in self._quoted or function in self._local:
            node.func = self.visit(node.func)
        else:
            self.calls.append(function)
        node.args, node.keywords = [*map(self.visit, node.args)], [*map(self.visit, node.keywords)]
        self._takes_gaps = took_gaps
        self.reads_neighbours |= name in _FROM_NEIGHBOURS and len(self.uses) > before
        return self._watched(node, before)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        before = len(self.uses)
        self.generic_visit(node)
        return self._watched(node, before) if isinstance(node.ctx, ast.Load) else node

    def _watched(self, node: ast.expr, before: int) -> ast.AST:
        return ast.Call(ast.Name(WATCH), [node], []) if len(self.uses) > before else node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return self._with_locals(node, {a.arg for a in ast.walk(node) if isinstance(a, ast.arg)})

    def _visit_comprehension(self, node: Any) -> ast.AST:
        # The first sequence is evaluated outside, as in [f(x) for x in x].
        first = node.generators[0]
        sequence, first.iter = self.visit(first.iter), ast.Constant(None)
        targets = (name for loop in node.generators for name in ast.walk(loop.target))
        self._with_locals(node, {name.id for name in targets if isinstance(name, ast.Name)})
        first.iter = sequence
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_comprehension

    def _with_locals(self, node: ast.AST, names: set[str]) -> ast.AST:
        outer, self._local = self._local, self._local | names
        self.generic_visit(node)
        self._local = outer
        return node
