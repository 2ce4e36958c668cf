"""Which family does a sample come from?"""

from steadyfit.comparison.selection import rank, with_better_family

__all__ = ["rank", "with_better_family"]
