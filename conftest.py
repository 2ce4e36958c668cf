import sys

import pytest


@pytest.fixture(autouse=True)
def _close_figures():
    """Examples leave their figures open, and Matplotlib warns at the twenty-first."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
