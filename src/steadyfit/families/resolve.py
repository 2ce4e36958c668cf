"""From what a user calls a family to the family itself."""

import difflib
from typing import Any

from steadyfit.families import FAMILIES, FLEXIBLE, find_family
from steadyfit.families.base import Family

MULTIVARIATE = "multivariate_normal"


def is_multivariate(family: Any) -> bool:
    if isinstance(family, str):
        return family.strip().lower().replace("-", "_").replace(" ", "_") == MULTIVARIATE
    return type(family).__name__ == "multivariate_normal_gen"  # SciPy's


def resolve_family(family: Any, *, shift: bool = False) -> Family:
    """Return a built-in or custom family, or else one for a ``scipy.stats`` distribution.

    With ``shift``, the family's threshold is fitted too.
    """
    if shift not in (True, False):
        raise TypeError(
            f"shift must be True or False, not {shift!r}. For a known threshold, pass "
            "shift=True and give its value in fixed."
        )
    found = _own_family(family)
    if found is None:
        from steadyfit.families.generic.from_scipy import scipy_family
        from steadyfit.families.generic.from_scipy_classes import class_family, is_scipy_class

        if is_scipy_class(family):
            return class_family(family, shift=shift)
        return scipy_family(_by_name(family) if isinstance(family, str) else family, shift=shift)
    if not shift:
        return found
    from steadyfit.families.generic.shifted import shifted

    return shifted(found)


def _own_family(family: Any) -> Family | None:
    try:
        return find_family(family) if isinstance(family, str | Family) else None
    except ValueError:
        return None


def _by_name(name: str) -> Any:
    from scipy import stats

    kinds = stats.rv_continuous, stats.rv_discrete
    known = {key.lower(): value for key, value in vars(stats).items() if isinstance(value, kinds)}
    key = name.strip().lower().replace("-", "_").replace(" ", "_")
    key = key.removeprefix("scipy.").removeprefix("stats.")
    if key in known:
        return known[key]
    nearest = difflib.get_close_matches(
        key, sorted({*FAMILIES, *FLEXIBLE, *known, MULTIVARIATE}), n=1, cutoff=0.5
    )
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise ValueError(
        f"Unknown family {name!r}.{hint} Choose from: {', '.join(FAMILIES | FLEXIBLE)}, "
        "or any distribution in scipy.stats."
    )
