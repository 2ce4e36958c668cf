"""The limit on a regression's columns."""

from steadyfit.errors import DataError

MAX_COLUMNS = 1000


def check_width(columns: int, cause: str = "") -> None:
    if columns > MAX_COLUMNS:
        raise DataError(
            f"The model would have {columns:,} columns{cause}, and the limit is {MAX_COLUMNS:,}. "
            "Leave out a predictor, or merge the levels of a factor."
        )
