"""The saved file: its envelope, and the spelling of families, labels and formulas within it."""
