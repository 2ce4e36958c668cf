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
autodoc_default_options = {"members": True, "member-order": "bysource"}
# The types in docstrings are prose, and name no targets.
suppress_warnings = ["ref.python"]
autodoc_typehints = "none"
napoleon_use_ivar = True

html_theme = "furo"
html_title = "steadyfit"
