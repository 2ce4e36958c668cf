"""Results as data frames, and as values that JSON can hold."""

import importlib.util
from typing import Any

import numpy as np

from steadyfit.methods import check_choice
from steadyfit.numerics import Array


def to_frame(columns: dict[str, Array], backend: str | None) -> Any:
    """Return a pandas or Polars frame; by default pandas, if it is installed."""
    backend = backend or ("pandas" if importlib.util.find_spec("pandas") else "polars")
    check_choice("backend", backend, ("pandas", "polars"))
    plain = {
        name: column.tolist() if column.dtype == object else column
        for name, column in columns.items()
    }
    return importlib.import_module(backend).DataFrame(plain)


def plain_values(values: Any) -> Any:
    """Return numbers, arrays or a dict of them with None for what is not finite, as JSON needs."""
    if isinstance(values, dict):
        return {name: plain_values(value) for name, value in values.items()}
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
