"""The real columns and regressions on which accuracy is judged."""

import functools

import numpy as np
import real_columns
import real_regressions

import steadyfit as sf
from cases import tables, variables
from cases.case import Case, Peer, in_r

EVERY = 5  # of the columns


def given(columns, n, kind, rng):
    return columns


def columns():
    plain = Peer("`GaussianMixture`", lambda x: variables.by_bic(x[:, None]), False)
    for name, x, _ in real_columns.columns(EVERY):
        peers = (variables.mclust("1:5")._replace(up_to=300), plain)
        yield Case(name, functools.partial(given, {"x": x}), sf.fit, peers, (len(x),))


def regressions():
    peers = tables.PEERS | {"binomial": tables.PEERS["binary"]}
    for package, item, family, formula in real_regressions.listing():
        y, x = real_regressions.read(package, item, family, formula)
        rows = functools.partial(given, {"y": y, "x": x[:, np.ptp(x, axis=0) > 0]})
        own = peers[family.replace("_", " ")]
        if family == "negative_binomial":
            own = (in_r("MASS::glm.nb(y ~ x)", robust=False, up_to=6000),)
        yield Case(f"{item}, {family}", rows, tables.regress(family), own, (len(y),))
