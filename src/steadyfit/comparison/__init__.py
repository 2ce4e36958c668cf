"""Which family does a sample come from?"""

from steadyfit.comparison.advice import with_better_family
from steadyfit.comparison.selection import rank

__all__ = ["rank", "with_better_family"]
