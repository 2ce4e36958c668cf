"""A family by name, with its fixed parameters and its truncation."""

from typing import Any

import numpy as np

from steadyfit.errors import DataError
from steadyfit.families.blend import Blend
from steadyfit.families.resolve import resolve_family
from steadyfit.families.truncated import Truncated
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array
from steadyfit.saving.document import Damaged, Fields

_PROBABILITIES = np.array([[0.1], [0.5], [0.9]])


def write_family(spec: Spec, params: Array) -> dict[str, Any]:
    """Return the fields that name a model. ``params`` are one fit's, to know the family by."""
    if isinstance(blend := spec.family, Blend):
        return _write_blend(blend, spec, params)
    if spec.family.circular:
        raise ValueError("A fit to angles cannot be saved yet. Its to_dict() has the estimates.")
    name, window = spec.family.name, spec.truncated and spec.truncated.limits
    fields = {"fixed": dict(spec.fixed), "truncated": window, "deciles": _deciles(spec, params)}
    own, scipy = name.removeprefix("shifted "), f"scipy.stats.{name}"
    # A name counts only if it leads back to the same distribution.
    for known, shift in ((own, own != name), (scipy, False), (scipy, True)):
        try:
            other = Spec.checked(resolve_family(known, shift=shift), spec.fixed)
        except (ValueError, TypeError):
            continue
        if other.fixed == spec.fixed and _is_same(other, spec, params, fields["deciles"]):
            return {"name": known, "custom": False, "shift": shift} | fields
    return {"name": name, "custom": True, "shift": False} | fields


def read_family(fields: Fields, params: Fields, given: Any, place: int | None = None) -> Spec:
    """Return the model. ``given`` is the user's family, and ``place`` that of the checked fit."""
    if fields.has("components"):
        return _read_blend(fields, params, given)
    name, custom = fields.get("name", str), fields.get("custom", bool)
    if isinstance(given, list | tuple):
        given = next((own for own in given if getattr(own, "name", None) == name), None)
    if custom and given is None:
        raise DataError(
            f"The fit is of the custom family {name!r}, whose code a saved file does not hold. "
            "Pass it again, as in load(path, family=my_family)."
        )
    window = tuple(fields.array("truncated", 2).tolist()) if fields.has("truncated") else None
    if custom and name.startswith("shifted ") and resolve_family(given).name != name:
        given = resolve_family(given, shift=True)
    family = resolve_family(given if custom else name, shift=fields.get("shift", bool))
    if list(family.parameters) == list(params.values):
        spec = Spec.checked(family, fields.numbers("fixed"), window)
        values = [params.array(key, *(-1,) * (place is not None)) for key in params.values]
        one = np.array(values).reshape(len(values), -1)[:, [place or 0]]
        if not custom or _is_same(spec, spec, one, fields.array("deciles", 3)):
            return spec
    raise DataError(
        f"The {family.name} family is not the one that was fitted, which is called {name!r} "
        f"and has the parameters {', '.join(params.values)}. Pass the same family."
    )


def _write_blend(blend: Blend, spec: Spec, params: Array) -> dict[str, Any]:
    components = []
    for family, suffix, rows in zip(blend.families, blend.suffixes, blend.rows, strict=True):
        fixed = {n: spec.fixed[n + suffix] for n in family.parameters if n + suffix in spec.fixed}
        cut = family if isinstance(family, Truncated) else None
        components.append(
            write_family(Spec(family, fixed, truncated=cut), params[rows])
            | {"parameters": list(family.parameters)}
        )
    return {"components": components, "masses": blend.at, "fixed": dict(spec.fixed)}


def _read_blend(fields: Fields, params: Fields, given: Any) -> Spec:
    families, parts = [], fields.parts("components")
    for place, part in enumerate(parts, 1):
        suffix = f"_{place}" * (len(parts) > 1)
        own = Fields({name: params.get(name + suffix) for name in part.texts("parameters")})
        families.append(read_family(part, own, given).family)
    if not families:
        raise Damaged("its mixture has no component")
    blend = Blend(families, fields.array("masses", -1).tolist())
    if list(blend.parameters) != list(params.values):
        raise Damaged("its parameters are not those of its components")
    return Spec(blend, fields.numbers("fixed"))


@np.errstate(all="ignore")
def _deciles(spec: Spec, params: Array) -> Array:
    family = spec.population.family
    theta = family.to_theta(np.clip(params, -1e300, 1e300))
    return family.support.from_working(family.ppf(_PROBABILITIES, theta))[:, 0]


def _is_same(other: Spec, spec: Spec, params: Array, deciles: Any) -> bool:
    if list(other.family.parameters) != list(spec.family.parameters):
        return False
    slack = 1e-6 * np.nan_to_num(np.ptp(deciles))
    return np.allclose(_deciles(other, params), deciles, rtol=1e-12, atol=slack, equal_nan=True)
