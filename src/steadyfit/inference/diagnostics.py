"""A doubt about a result, as a code with values. ``results.wording`` puts it into words."""

from typing import Any, NamedTuple


class Diagnostic(NamedTuple):
    """``code`` is a status, or the name of a doubt that leaves the status as it is."""

    code: str
    values: dict[str, Any]

    @classmethod
    def of(cls, code: str, /, **values: Any) -> "Diagnostic":
        return cls(code, values)
