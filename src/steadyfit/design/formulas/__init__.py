"""The formula language. Formulaic expands terms and codes factors, and never parses a user's name.

``syntax`` cuts a formula into expressions, ``expression`` finds the columns in each, and ``values``
evaluates them on the ``variables``, with the ``functions``.
"""
