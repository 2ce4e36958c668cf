"""Labels that probably name one group draw a note, in every model that has labels."""

import numpy as np
import pytest

import steadyfit as sf

X = np.arange(1.0, 41)
Y = 2 * X + np.sin(7 * X)
MODELS = {
    "groups": lambda g: sf.fit_many(Y, "normal", by=g),
    "regression": lambda g: sf.regress("y ~ x + g", {"x": X, "y": Y, "g": g}),
    "curves": lambda g: sf.curve_fit(lambda x, a: a * x, X, Y, by=g),
}


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("labels", "alike"),
    [
        (["St. Louis", "St Louis"], True),
        (["North", "Ｎｏｒｔｈ"], True),
        (["U.S.", "us"], True),
        (["No.1", "No 1"], True),
        (["1.1", "11"], False),
        ([".5", "5"], False),
        (["v1.10", "v11.0"], False),
    ],
)
def test_full_stops_and_wide_letters_draw_a_note(model, labels, alike):
    notes = " ".join(MODELS[model](labels * 20).notes)
    assert all(repr(label) in notes for label in labels) == alike
