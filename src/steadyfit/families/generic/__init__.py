"""Families known only by their density: SciPy's, shifted ones and users' own."""
