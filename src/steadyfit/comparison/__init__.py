"""Which family does a sample come from?"""

from steadyfit.comparison.advice import with_better_family
from steadyfit.comparison.search import describe, search
from steadyfit.comparison.selection import rank

__all__ = ["describe", "rank", "search", "with_better_family"]
