"""Build the manual with ``sphinx-build -W docs docs/_build``."""

import steadyfit

project = "steadyfit"
release = steadyfit.__version__
copyright = "The steadyfit developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
exclude_patterns = ["_build"]
default_role = "code"
# Plots, reports and commands read these members of a result; users have no need to.
_INTERNAL = """
    bulk chances_of describe_junk describe_method describe_model describe_noise
    describe_outliers describe_rows family_limits flags_of headline judge kept_positions laws
    likelihood_limits of code_of points_of positions restore
"""
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    "exclude-members": ",".join(_INTERNAL.split()),
}
# The types in docstrings are prose, and name no targets.
suppress_warnings = ["ref.python"]
autodoc_typehints = "none"
napoleon_use_ivar = True

html_theme = "furo"
html_title = "steadyfit"
