"""The command line: one module a command, and shared options, failures and output.

These modules import NumPy and the rest of the package only inside functions, so that ``--help``
does not wait for them.
"""
