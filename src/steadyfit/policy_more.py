"""The statistical thresholds of the estimators, the test of location and the ranking."""

# scikit-learn's estimators.

# Where the columns have no joint fit, a row is far from this many median absolute deviations on,
# which is about 5.4 standard deviations of a normal column.
FAR_IN_A_COLUMN = 8.0
