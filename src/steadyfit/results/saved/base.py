"""What every saved result has. Each kind adds one subclass, which is its codec."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from steadyfit.display import Printable, Summary, plural
from steadyfit.errors import DataError
from steadyfit.io.writing import check_not_input
from steadyfit.saving import document
from steadyfit.saving.document import Damaged, Fields

_NEED_ROWS = {
    *("outliers", "weights", "junk", "core", "goodness_of_fit"),
    *("influence", "density", "save_flags", "fitted", "residuals", "standardized_residuals"),
    *("leverage", "distances", "membership"),
}


class Given(NamedTuple):
    """The code that a file cannot hold, as the user passed it to ``load``."""

    family: Any = None
    function: Any = None
    context: Mapping[str, Any] | None = None


class Saved(Printable, ABC):
    """A result without its rows, as `load` returns it. Print it for a summary.

    Each entry of the result's ``to_dict()`` is an attribute, such as ``family``, ``status``,
    ``n`` and ``n_outliers``.

    A new kind of result needs a subclass with a ``kind``, ``describe`` and ``restore``, an entry in
    ``api.load.KINDS``, and a ``snapshot`` method that returns ``ItsSaved.of(self)``.
    """

    kind: ClassVar[str]

    def __init__(self, fields: Fields, given: Given) -> None:
        self._fields, self._given, self.facts = fields, given, fields.part("summary")
        self._notes, table = tuple(self.facts.texts("notes")), fields.part("table")
        self._printed = table.get("title", str), table.texts("header"), table.get("rows", list)
        for row in self._printed[2]:
            if not (
                isinstance(row, list) and list(map(type, row)) == [str] * len(self._printed[1])
            ):
                raise Damaged("table.rows must hold rows of text")
        self.restore(fields.part("model"), given)

    @classmethod
    @abstractmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        """Return the named quantities that define a result's model. They must hold no rows."""

    @abstractmethod
    def restore(self, model: Fields, given: Given) -> None:
        """Set the attributes from what ``describe`` returned."""

    @classmethod
    def code_of(cls, result: Any) -> Given:
        """Return what a user would have to pass to ``load``."""
        return Given()

    @classmethod
    def of(cls, result: Any) -> Any:
        """Return what saving and loading a result would give."""
        shown = result.summary()
        fields = {
            "kind": cls.kind,
            "model": cls.describe(result),
            "summary": result.to_dict(),
            "table": {"title": shown.title, "header": shown.header, "rows": shown.rows},
        }
        return cls(Fields(document.plain(fields)), cls.code_of(result))

    def __getattr__(self, name: str) -> Any:
        if name in _NEED_ROWS:
            raise _no_rows(name)
        if "facts" not in vars(self) or name not in self.facts.values:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return _with_nan(self.facts.values[name])

    def bootstrap(self, *_: Any, **__: Any) -> Any:
        """Refuse, for want of the rows."""
        raise _no_rows("bootstrap")

    def plot(self, *_: Any, **__: Any) -> Any:
        """Refuse, for want of the rows."""
        raise _no_rows("plot")

    def report(self, *_: Any, **__: Any) -> Any:
        """Refuse, for want of the rows."""
        raise _no_rows("report")

    def snapshot(self) -> "Saved":
        return self

    @property
    def source(self) -> Fields:
        """Which columns of a file were fitted, if the command line saved the result."""
        return Fields(self._fields.values.get("source", {}), "source.")

    def __reduce__(self) -> Any:
        return type(self), (self._fields, self._given)

    @property
    def notes(self) -> tuple[str, ...]:
        """The doubts that the result had."""
        return self._notes

    @property
    def fields(self) -> dict[str, Any]:
        """What the file holds, less its format and checksum."""
        return copy.deepcopy(self._fields.values)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to a JSON file, which `load` reads."""
        if not os.fspath(path).lower().endswith(".json"):
            check_not_input(path, (), document.BEGINNING)
        document.write(path, self._fields.values)

    def to_dict(self) -> dict[str, Any]:
        """Return what the result's own ``to_dict`` did."""
        return copy.deepcopy(self.facts.values)

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        remarks = [f"Note: {note}" for note in self.notes]
        if isinstance(count := self.facts.values.get("n_outliers"), int):
            remarks.insert(0, f"The fit had {plural(count, 'outlier')}.")
        return Summary(*self._printed, [*remarks, "This is a saved result, without its rows."])


class NoRows(DataError, AttributeError):
    """What was asked of a saved result needs the rows."""


def _no_rows(name: str) -> NoRows:
    return NoRows(
        f"A saved result holds no rows, and {'this' if name == 'core' else name} needs them. Fit "
        "the rows again, or judge new ones with is_outlier."
    )


def _with_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_nan(item) for key, item in value.items()}
    return float("nan") if value is None else value
