"""Random formulas give the design that is built here by hand, or an error of our own."""

import itertools
import math
import random
import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import steadyfit as sf
from steadyfit.design.formula import Formula

N = 40
NAMES = [
    *("x", "x.1", "x_1", "x 1", "x-1", "1", "0", "1.5", ".", "log", "C", "I", "np", "class"),
    *("offset(x)", "a:b", "a ~ b", "a|b", "m [kg]", "it's", '"q"', "{z}", "(", "%", "m²", "\\"),
    *("_0_", "_name0", "_name0_", "µ", "温度", " x", "x**2"),
]
# Each piece of code with its value, which may learn constants from the fitted rows.
CODE = {
    "{a}": lambda a, b, seen: a,
    "log({a})": lambda a, b, seen: np.log(a),
    "I(log({a})**2)": lambda a, b, seen: np.log(a) ** 2,
    "{{{a} * {b}}}": lambda a, b, seen: a * b,
    "I({a}**3 - {b})": lambda a, b, seen: a**3 - b,
    "I(({a} > 5) | ({b} < 3))": lambda a, b, seen: ((a > 5) | (b < 3)) + 0 * (a + b),
    "np.sqrt({a}.clip(upper=7))": lambda a, b, seen: np.sqrt(np.minimum(a, 7)),
    "center({a})": lambda a, b, seen: a - np.nanmean(seen),
    "scale({a})": lambda a, b, seen: (a - np.nanmean(seen)) / np.nanstd(seen, ddof=1),
}
LEVELS = [["a", "b]", "c:d"], [2**60, 2**60 + 1, 2**60 + 2]]


def spelt(name, rng):
    is_plain = name in ("x", "x.1", "x_1", "log", "C", "_0_", "_name0", "_name0_", "µ", "m²")
    return name if is_plain and rng.random() < 0.7 else f"`{name}`"


def as_floats(column):
    return np.array(column, dtype=float)


def random_case(rng):
    """Return a formula, its columns, and the design and the response by hand."""
    response, group, *numbers = rng.sample(NAMES, 5)
    levels = rng.choice(LEVELS)
    data = {name: [rng.uniform(1, 9) for _ in range(N)] for name in (response, *numbers)}
    data[numbers[0]] = [rng.randint(1, 9) for _ in range(N)]
    data[group] = [levels[row % 3] for row in range(N)]
    for column in data.values():
        if rng.random() < 0.4:
            column[rng.randrange(N)] = None
    mains = []
    for code in rng.sample(list(CODE), rng.randint(1, 3)):
        a, b = rng.sample(numbers, 2)
        values = CODE[code](as_floats(data[a]), as_floats(data[b]), as_floats(data[a]))
        mains.append((code.format(a=spelt(a, rng), b=spelt(b, rng)), [values]))
    if rng.random() < 0.6:
        gaps = np.array([np.nan if label is None else 0 for label in data[group]])
        dummies = [gaps + [label == level for label in data[group]] for level in levels[1:]]
        mains.append((f"{rng.choice(['C', 'factor'])}({spelt(group, rng)})", dummies))
    rng.shuffle(mains)
    texts, blocks = zip(*mains, strict=True)
    shapes = [(" + ".join(texts), 1), ("*".join(texts), 4)]
    shapes += [(f"({'+'.join(texts)})**2", 2)] * (len(texts) > 1)
    text, order = rng.choice(shapes)
    subsets = (s for size in range(order + 1) for s in itertools.combinations(blocks, size))
    x = [math.prod(parts, start=np.ones(N)) for s in subsets for parts in itertools.product(*s)]
    return f"{spelt(response, rng)} ~ {text}", data, np.array(x), as_floats(data[response])


def in_any_order(x):
    return x[np.argsort(np.nan_to_num(x) @ np.sin(np.arange(x.shape[1])))]


@pytest.mark.parametrize("seed", range(4))
def test_valid_formulas_give_the_design_by_hand(seed):
    rng = random.Random(seed)
    tables = dict, pl.DataFrame, lambda data: pd.DataFrame({n: pd.array(data[n]) for n in data})
    for _ in range(50):
        text, data, x, y = random_case(rng)
        formula, table = Formula.of(text, rng.choice(tables)(data), {}, False)
        complete = ~np.isnan(x.sum(axis=0) + y)
        assert (~np.isnan(table.x.sum(axis=0) + table.y) == complete).all(), text
        found, expected = (in_any_order(rows[:, complete]) for rows in (table.x, x))
        np.testing.assert_allclose(found, expected, atol=1e-9, err_msg=text)
        np.testing.assert_array_equal(table.y[complete], y[complete], text)
        assert len(set(formula.names)) == len(x), text
        rows = rng.sample(np.flatnonzero(complete).tolist(), 2)
        new = rng.choice(tables)({name: [data[name][row] for row in rows] for name in data})
        np.testing.assert_allclose(formula.predictors(new)[0], table.x[:, rows], atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_mangled_formulas_fail_only_with_our_own_errors(seed):
    rng, refused = random.Random(seed), 0
    scraps = [*"~+-*/:^|()[]{}`'\",.01 =\\\n", "**", "%in%", "-1", "2:", "C(", "offset(", "poly("]
    for _ in range(150):
        text, data, _, _ = random_case(rng)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(["", rng.choice(scraps)]) + text[at + rng.randint(0, 2) :]
        try:
            formula, table = Formula.of(text, data, {}, False)
        except ValueError as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            assert Path(last.filename).is_relative_to(Path(sf.__file__).parent), text
            assert last.line.startswith("raise "), text
            refused += 1
        else:
            assert table.x.shape == (len(formula.names), N), text
    assert 0 < refused < 150
