"""A column that says which rows are censored."""

import numpy as np

from steadyfit.errors import DataError
from steadyfit.io import Table
from steadyfit.io.spelling import fold, quoted
from steadyfit.numerics import Array

LEFT, EXACT, RIGHT = -1, 0, 1
_YES = {"1", "1.0", "1,0", "true", "t", "yes", "y", "x"}
_NO = {"0", "0.0", "0,0", "false", "f", "no", "n"}
_WORDS = {
    LEFT: "< <= ≤ left leftcensored below nd nondetect notdetected bdl <lod <loq",
    EXACT: "= exact observed uncensored notcensored event failed failure dead died death detected",
    RIGHT: "> >= ≥ + right rightcensored above alive running survived suspended suspension",
}
_SIDES = {word: side for side, words in _WORDS.items() for word in words.split()}


def read_status(
    table: Table, column: str, mark: str | None, sides: tuple[int, int], used: Array
) -> Array:
    """Return each row's side. ``sides`` holds what yes and no mean; ``mark`` is the user's yes."""
    yes, no = sides
    texts, codes = table.categories(column)
    words = [text.casefold() if len(text) < 3 else fold(text) for text in texts]
    meanings = _SIDES | dict.fromkeys(_YES, yes) | dict.fromkeys(_NO, no)
    meanings |= dict.fromkeys(("censored", "cens", "c"), yes or no)
    if mark is not None:
        if fold(mark) not in map(fold, texts):
            raise DataError(f"{table.name}: no cell of {quoted(column)} holds {quoted(mark)}.")
        meanings = {
            word: yes if fold(word) == fold(mark) else no for word in words if not table.skips(word)
        }
    # Where only the marked rows are filled in, an empty cell is the other kind.
    if no not in map(meanings.get, words):
        meanings[""] = no
    unknown = np.flatnonzero(np.array([word not in meanings for word in words])[codes] & used)
    if unknown.size:
        raise DataError(
            f"{table.place(unknown[0], column)}: {quoted(texts[codes[unknown[0]]])} does not say "
            "whether the row is censored. Use 1 and 0, yes and no, or words such as censored and "
            f"failed; or name the text that means yes, as in {quoted(column + '=VALUE')}."
        )
    return np.array([meanings.get(word, EXACT) for word in words], dtype=np.int8)[codes]
