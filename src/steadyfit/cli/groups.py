"""Options come in groups: one argument of a command, and one section of its help."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

from typer.core import TyperCommand


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a command's dataclass arguments as an option of its own."""
    groups: dict[str, Any] = {}
    flat = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += [
                inspect.Parameter(f.name, parameter.kind, default=f.default, annotation=f.type)
                for f in dataclasses.fields(parameter.annotation)
            ]
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{f.name: given.pop(f.name) for f in dataclasses.fields(group)})
        command(**given)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


class Sectioned(TyperCommand):
    """Shows Typer's panels as sections of plain help, which needs no Rich."""

    allow_extra_args = True

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if extra := super().parse_args(ctx, args):
            hint = "Put quotation marks round a formula, or a name with spaces."
            if any(map(os.path.isfile, extra)):
                hint = (
                    "To read several files as one, give their folder, or a pattern in quotation "
                    "marks, such as 'logs/*.csv'."
                )
            ctx.fail(f"Unexpected extra argument {extra[0]!r}. {hint}")
        return extra

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                other = "Arguments" if parameter.param_type_name == "argument" else "Other"
                title = getattr(parameter, "rich_help_panel", None) or other
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
