"""The Lq estimator in large samples from its own model (Ferrari 2008, section 4)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.errors import unknown_name
from steadyfit.estimation.solver import Solution
from steadyfit.families import find_family
from steadyfit.inference.covariance import sandwich_cov
from steadyfit.methods import MLq, check_positive
from steadyfit.models.variable import asymptotics
from steadyfit.models.variable.errors import natural_cov
from steadyfit.models.variable.objective import gamma_of
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.strategies import by_efficiency
from steadyfit.numerics import Array
from steadyfit.theory.shared import plain, positive, quietly

Params = Mapping[str, float]


@quietly
def raw_target(family: Any, params: Params, q: float, *, fixed: Params | None = None) -> Params:
    """Return θ*, the parameters to which the raw estimator tends.

    Parameters
    ----------
    family : str
        As in `fit`.
    params : dict
        The true value of each parameter that is estimated.
    q : float
    fixed : dict, optional
        The true values of the others.

    Examples
    --------
    >>> round(raw_target("poisson", {"mean": 3}, 0.7)["mean"], 3)
    2.837
    """
    check_positive("q", q)
    model, theta = _truth(family, params, fixed)
    target = _target(model, theta, np.array([q], dtype=float), order=1)
    values = model.params(target.theta)[:, 0].tolist()
    return dict(zip(model.family.parameters, values, strict=True))


@quietly
def j_and_k(
    family: Any, params: Params, q: float, *, fixed: Params | None = None
) -> tuple[Array, Array]:
    """Return the raw estimator's J (4.2) and K (4.1) at its target, in the free parameters.

    J is the Hessian of the expected Lq-likelihood, so it is negative definite; K is the variance
    of its gradient. At q = 1 they are minus and plus the Fisher information.

    >>> j, k = j_and_k("exponential", {"rate": 2}, 1)
    >>> j.round(6), k.round(6)
    (array([[-0.25]]), array([[0.25]]))
    """
    check_positive("q", q)
    (model, theta), levels = _truth(family, params, fixed), np.array([q], dtype=float)
    j, k = asymptotics.raw_matrices(model, _target(model, theta, levels), levels)
    return j[:, :, 0], k[:, :, 0]


@quietly
def asymptotic_cov(
    family: Any,
    params: Params,
    q: float,
    *,
    fixed: Params | None = None,
    corrected: bool = True,
    transform: str | None = "auto",
) -> Array:
    """Return the limit of n times ``fit.cov`` when the model is true.

    ``corrected`` and ``transform`` are those of `MLq`. The raw estimator's is J⁻¹KJ⁻¹, (4.9).

    >>> asymptotic_cov("exponential", {"rate": 1}, 0.8, corrected=False).round(3)
    array([[1.837]])
    """
    check_positive("q", q)
    method = MLq(q, corrected=corrected, transform=transform)
    (model, theta), levels = _truth(family, params, fixed), np.array([q], dtype=float)
    if not method.corrected:
        target = _target(model, theta, levels)
        cov = sandwich_cov(target.local.negative_hessian, target.local.sampling_cov)
        return natural_cov(model, target.theta, cov)[:, :, 0]
    model = replace(model, own_scale=method.transform is None)
    gamma = gamma_of(levels, corrected=True)
    _require(asymptotics.has_mean(model, theta, levels, theta, 2 * gamma), levels, "variance")
    return natural_cov(model, theta, model.variance(theta, gamma))[:, :, 0]


@quietly
def relative_efficiency(
    family: Any, params: Params, q: Any, n: Any, *, fixed: Params | None = None
) -> Any:
    """Return Λ (4.15): the MLE's asymptotic mean squared error over the raw estimator's.

    Errors are summed over the free parameters. ``q`` and ``n`` may be arrays.

    >>> relative_efficiency("exponential", {"rate": 1}, [0.9, 1, 1.1], n=10).round(3)
    array([0.71 , 1.   , 1.061])
    """
    model, theta = _truth(family, params, fixed)
    q, n = np.broadcast_arrays(positive("q", q), positive("n", n))
    levels, sizes = np.append(q, 1.0), np.append(n, 1.0)
    thetas = np.repeat(theta, len(levels), axis=1)
    error = asymptotics.error_at(model, thetas, _target(model, thetas, levels), sizes)
    return plain((error[-1] / error[:-1]).reshape(q.shape))


@quietly
def best_q(family: Any, params: Params, n: Any, *, fixed: Params | None = None) -> Any:
    """Return the q that maximises `relative_efficiency`, searching from about 0.5 to 1.6.

    >>> round(best_q("normal", {"sd": 1}, n=10, fixed={"mean": 0}), 4)
    0.9376
    """
    (model, theta), n = _truth(family, params, fixed), positive("n", n)
    thetas = np.repeat(theta, n.size, axis=1)
    return plain(by_efficiency(model, thetas, n.ravel()).reshape(n.shape))


def _truth(family: Any, params: Params, fixed: Params | None) -> tuple[Spec, Array]:
    """Return the raw estimator's model, and the true theta as one column."""
    model = replace(Spec.checked(find_family(family), fixed), own_scale=True)
    name, links = model.family.name, model.family.parameters
    if not isinstance(params, Mapping):
        raise TypeError(f"params must map {', '.join(links)} to true values, not {params!r}.")
    for key, value in params.items():
        if key not in links:
            raise ValueError(unknown_name(f"{name} parameter", key, links))
        if key in model.fixed and model.fixed[key] != value:
            raise ValueError(f"{key} is {value!r} in params but is fixed at {model.fixed[key]!r}.")
    values = {**params, **model.fixed}
    if missing := [key for key in links if key not in values]:
        raise ValueError(f"The {name} family also needs a true value for {', '.join(missing)}.")
    theta = model.family.to_theta(np.array([[values[key]] for key in links], dtype=float))
    for key, row in zip(links, theta, strict=True):
        if not np.isfinite(row[0]):
            raise ValueError(f"The true {key} must be {links[key].range}, not {values[key]!r}.")
    return model, theta


def _target(model: Spec, theta: Array, q: Array, order: int = 2) -> Solution:
    """Return the raw target, where the weights must have a finite moment of this order."""
    target = asymptotics.raw_target(model, theta, q)
    _require(
        target.converged & asymptotics.has_mean(model, theta, q, target.theta, 1 - q), q, "limit"
    )
    _require(asymptotics.has_mean(model, theta, q, target.theta, order * (1 - q)), q, "variance")
    return target


def _require(exists: Array, q: Array, what: str) -> None:
    if not exists.all():
        raise ValueError(
            f"At q = {q[~exists][0]:g} the estimator has no finite {what}, or one that depends on "
            "tails too remote to compute. Use a q nearer 1."
        )
