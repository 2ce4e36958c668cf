"""Which family does a sample come from?"""

from steadyfit.comparison.contest import advice, rank
from steadyfit.comparison.ranking import Ranking

__all__ = ["Ranking", "advice", "rank"]
