"""The statistical thresholds of the estimators, the test of location and the ranking."""

# scikit-learn's estimators.

# Where the columns have no joint fit, a row is far from this many median absolute deviations on,
# which is about 5.4 standard deviations of a normal column.
FAR_IN_A_COLUMN = 8.0

# Ranking families.

# A difference in BIC that stands for odds of 20 to 1.
TIED_WITHIN = 6.0
# No family fits if the best and those tied with it fail their tests at this level.
NONE_FITS_LEVEL = 0.01
# Probabilities of counts and densities are comparable only if this share of the rows are counts.
LEAST_WHOLE = 0.9
# Up to this median, a rounded continuous family can mimic counts, but not their mean and tails.
SMALL_COUNT = 10
# A row that a family cannot describe has a Cauchy density of this scale in the log of its distance
# from the bulk. It is wide enough for any code, and makes a real tail dear to give up [compare].
ANYWHERE_WIDTH = 10.0
# The families that a note on a long tail chooses from.
LONG_TAILED = (
    "lognormal", "gamma", "loglogistic", "pareto", "genpareto", "gev", "student_t",
    "negative_binomial",
)  # fmt: skip

# The test of location.

# Junk too near the bulk to be set aside leaves a bias that an estimate can bear and a test's size
# cannot. So gamma is at least the first number, and where a row that is kept is in doubt it is the
# pilot's, up to the second [location].
TEST_GAMMA, TEST_GAMMA_IN_DOUBT = 1 / 3, 1.0
# Weights make a variance noisier: its degrees of freedom fall by 1 + this times gamma [location].
TEST_DF_LOSS = 0.5
# Two small samples of one skewed distribution settle on different clumps. So the variance rises by
# this many times the squared lean of the rows, less from this many rows on. The lean is taken at
# a gamma that sees a tail but not far junk [location].
LEAN_COST, LEAN_FADES_FROM, LEAN_GAMMA = 4.0, 30, 0.05
