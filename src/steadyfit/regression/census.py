"""How many rows can be used, and whether the others may be set aside."""

import numpy as np

from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.regression.design import IMPOSSIBLE, USED, Block, Design
from steadyfit.regression.responses import Response

# This many fractions among counts, or this share of the rows, can be slips.
_FEW_FRACTIONS, _FRACTION_SHARE = 2, 0.005
_SHOWN = 3


def take_census(design: Design, width: int, response: Response, *, robust: bool) -> Array:
    """Return the numbers of used, missing and impossible rows, if a fit can rest on the first."""
    census = design.total(_count)
    used, missing, impossible, fractions, successes, failures = census.tolist()
    few = max(_FEW_FRACTIONS, _FRACTION_SHARE * (used + impossible))
    if response.family.support.discrete and fractions > few:
        raise _fractions_error(response, fractions, used + impossible)
    one_class = response.has_trials and not (successes and failures)
    if impossible and (impossible >= used or one_class or not robust):
        raise _impossible_error(design, response, used, impossible, one_class)
    if width == 0:
        raise DataError("The model has no columns. Give it a predictor or an intercept.")
    if used <= width:
        skipped = f" ({missing:,} more have a missing value)" if missing else ""
        raise DataError(
            f"Too few rows: there are {used:,} usable ones{skipped} for {width:,} columns, and it "
            "takes more rows than columns. Use fewer predictors or levels."
        )
    return census[:3]


def _count(block: Block) -> Array:
    used, odd = block.kind == USED, block.observed[block.kind == IMPOSSIBLE]
    kinds = (odd > 0) & (odd != np.floor(odd)), block.y > 0, used & (block.y < block.trials)
    return np.array([*np.bincount(block.kind, minlength=3), *map(np.count_nonzero, kinds)])


def _fractions_error(response: Response, fractions: int, n: int) -> DataError:
    way_out = "For rates, fit the counts themselves, with offset= the log of the exposure."
    if response.has_trials:
        way_out = "For proportions, fit the numbers of successes, with trials=."
    return DataError(
        f"The {response.family.name} family needs whole numbers, but {fractions:,} of {n:,} "
        f"responses are fractions, and setting so many aside would bias the fit. {way_out} If they "
        "are errors, remove them."
    )


def _impossible_error(
    design: Design, response: Response, used: int, impossible: int, one_class: bool
) -> DataError:
    needed, way_out = response.family.support.description, "Choose a family that allows them."
    if response.has_trials:
        needed = "0 or 1, or whole numbers up to trials=,"
        way_out = "Code two classes as 0 and 1, or give trials=."
    if impossible < used and not one_class:
        way_out = "Remove them, or use the default method, which sets them aside."
    values = design.fold(_impossible_values, _first_distinct)
    shown = ", ".join(f"{value:.6g}" for value in values[:_SHOWN]) + ", ..." * (
        len(values) > _SHOWN
    )
    return DataError(
        f"The {response.family.name} family needs {needed} and finite predictors, but "
        f"{impossible:,} of {used + impossible:,} rows are not such (their response is {shown}). "
        f"{way_out}"
    )


def _impossible_values(block: Block) -> Array:
    return _first_distinct([block.observed[block.kind == IMPOSSIBLE]])


def _first_distinct(parts: list[Array]) -> Array:
    return np.unique(np.concatenate(parts))[: _SHOWN + 1]
