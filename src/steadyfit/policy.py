"""Every statistical threshold, with its reason.

A name in brackets is the benchmark that is worse without it. Tolerances of searches and sizes of
blocks change no answer, and stay beside their code.
"""

# The search.

# The pilot's gamma is the first number times the root of the events for each parameter, less the
# second. Firmer weights settle on chance clumps, and milder ones slide onto a cluster [accuracy].
PILOT_GAMMA, PILOT_SPARE_EVENTS = 0.14, 3.0
# With too few events, the pilot is still blind to gross junk. Past the upper end it grows noisy and
# resists no better [accuracy].
LEAST_GAMMA, MOST_GAMMA = 0.05, 1.5
# Firmer weights see nothing of a t's or a negative binomial's tail, and one guessed too long hides
# any junk.
MOST_GAMMA_WITH_DF = 0.7
# With a free tail of extremes, they give 4 to 20 times the variance of maximum likelihood.
MOST_GAMMA_OF_EXTREMES = 1.0
# They pull a SciPy family's fitted end, or a spike, into the bulk.
MOST_GAMMA_WITH_AN_END = 0.55
# An unsound pilot is tried again at these shares of its gamma.
MILDER_PILOTS = (0.4, 0.15)
# A regression's pilot with fewer degrees of freedom stretches its tail over the junk
# [regression families].
LEAST_PILOT_DF = 8.0
# Where most rows of a regression are censored, one start censors this share more on each side
# [regression families].
CAPPED_SHARE = 0.25
# A fit that accounts for less of the rows than this describes a cluster, and not the bulk.
LEAST_INLIERS = 0.45
# A density that rises by this many e-folds during a search is shrinking onto a value.
COLLAPSE_RISE = 4.0

# What is junk.

# Benjamini and Hochberg's rate. A sample with no discovery at this rate is not questioned.
FALSE_DISCOVERY_RATE = 0.02
# A gap ends this many times as far out as it begins; rounding and heaping make narrower ones.
GAP_RATIO = 2.0
# The k rows past a gap of ratio r are junk if k·log r exceeds this. In a tail as long as that of
# Student's t on 2 degrees of freedom, such a gap has a chance of 1% [boards].
GAP_EVIDENCE = 2.3
# They must also lie this many times as far out as one row must to be a discovery.
GAP_BEYOND_CUT = 1.5
# The normal score at which a tail begins, and so the least at which a gap can.
TAIL_BEGINS = 2.0
# The rivals' prior odds: the family alone, with scattered junk, with a cluster, a long tail
# and a shoulder.
RIVAL_PRIORS = (0.4, 0.16, 0.2, 0.2, 0.07)
# With n rows, a long tail's prior odds are divided by 1 + (this / n)² [accuracy, small samples].
ROWS_TO_SHOW_A_TAIL = 50.0
# And a shoulder's by 1 + (this / n)⁴ as well.
ROWS_TO_SHOW_A_SHOULDER = 400.0
# With this chance, a kept row counts in full.
AS_GOOD_AS_SURE = 0.9
# With this chance a long tail is named, as it then is in 0.2% of clean samples.
LONG_TAIL_NAMED = 0.75
# A refit by which the rows are judged again leaves out those that are less sure to be real, since
# beyond this score they would mask the others [regression].
SURE_ENOUGH, MASKING_SCORE = 0.75, 3.0
# No rival is exactly true, so more rows than this add no evidence [boards].
MOST_EVIDENCE = 400.0
# Scores are rescaled where the model cannot keep their spread within this factor of 1.
SPREAD_SLACK = 1.5
# Rows set aside are a second population if this share of all rows, and this many, lie on one side
# and begin within this normal score, or with no gap before them.
POPULATION_SHARE, POPULATION_ROWS, POPULATION_REACH = 0.15, 8, 8.0
# A family with a free tail or end keeps its suspects if they are then no surprise, and cost
# less than this deviance: to the other rows, and by how far out they still lie [small samples].
AFFORDABLE_DEVIANCE = 12.0
# It keeps many suspects at any cost if it then passes Kolmogorov's test, whose statistic for a
# fitted family seldom exceeds this.
KOLMOGOROV = 0.9
# Such a family's tail is trusted only as far out as this many rows show it [small samples].
ROWS_IN_TAIL = 6.0

# The rivals' candidates.

# Where the bulk may lie among the pilot's scores, and how wide it may be: the pilot has errors.
BULK_FRAMES = (
    (0.0, 1.0), (0.0, 0.85), (0.0, 1.17), (-0.2, 1.05), (0.2, 1.05),
    (0.0, 1.45), (-0.5, 1.7), (0.5, 1.7), (0.0, 2.4), (0.0, 3.6),
)  # fmt: skip
# Scattered junk is Student's t on 4 degrees of freedom, on one side or both. Any narrower, it
# could not be told from a real tail.
SCATTER_SHARES, SCATTER_SCALES = (0.005, 0.03, 0.1, 0.22), (8.0, 30.0)
# On one side, any more of it could not be told from a skewed bulk [boards].
MOST_ONE_SIDED_SCATTER = 0.1
# A cluster is as wide as the bulk, or this share of its distance if that is more.
CLUSTER_SHARES, CLUSTER_WIDTH = (0.04, 0.1, 0.2, 0.35), 0.12
# A large one that lies far out may be wider, by this share of its distance [regression].
WIDE_CLUSTER_SHARES, WIDE_CLUSTER_PLACES, WIDE_CLUSTER_WIDTH = (0.2, 0.35), (10.0, 13.0, 17.0), 0.23
CLUSTER_PLACES = (3.7, 4.4, 5.2, 6.1, 7.2, 8.5, 10.0, 12.0, 15.0)
# A long tail's two halves have this ratio of widths and, on one side or both, these degrees of
# freedom.
TAIL_SKEWS, TAIL_DEGREES = (1.0, 1.4, 2.0, 3.2, 6.0), (1.1, 1.9, 3.0, 4.5, 6.5, 10.0, 50.0)
# Or it is a flat shoulder that holds this share of the rows and reaches this far, as ages and
# trending series have. Without these, a shoulder is taken for a cluster [boards].
SHOULDER_SHARES, SHOULDER_REACHES = (0.2, 0.32, 0.48), (4.2, 5.0, 6.0, 7.5, 10.0)
# Half of the long-tailed candidates have scattered junk too, of this share and scale.
JUNK_BEYOND_TAIL = (0.03, 80.0)
# Every candidate allows for this share of rows anywhere, so that no one row rules it out.
STRAY_SHARE = 1e-5

# Diagnostics. None of these changes an estimate.

# Overdispersion is named from this ratio of variances, and this many standard errors above 1.
LEAST_OVERDISPERSION, DISPERSION_SCORE = 1.3, 5.0
# A spike holds this share of the rows; at an end of the data, where it is likely to be a limit of
# the scale, the second share is enough.
SPIKE_SHARE, END_SPIKE_SHARE = 0.1, 0.02
# It has this many times the rows that rounding or heaping would give it.
SPIKE_HEIGHT = 4.0
# Where one value holds this share of the rows, the others are spikes on a constant.
ONE_VALUE = 0.9

# Tables.

# The search uses about this many rows, and this many more for each column.
SUBSAMPLE_ROWS, SUBSAMPLE_ROWS_PER_COLUMN = 2000, 20
# A cut is placed by a fit to all the rows if they are fewer than this, or it lies within this
# score. Otherwise that would double the time, to move only the few rows beside it.
REFITTED_UP_TO, DENSE_WITHIN = 50_000, 3.0
# Beyond this many robust standard deviations in a predictor, a row loses say in the pilot.
FAR_OUT = 3.0
# Under a curved link, one with less say than this is judged by a fit that includes it, if its
# response is ordinary.
UNHEARD_SAY = 0.9
# From this share on, rows far out in a predictor are likely a part of the design. They stand apart
# only past a gap, and disagree only from this normal score on [boards].
FEW_APART, DISAGREEMENT_OF_MANY = 0.1, 3.5
# One that alone tells this many times as much of some coefficient as all the others do cannot be
# checked by them. With an ordinary response it is a slip or a code.
OVERWHELMING_LEVERAGE = 10.0
# Fewer rows that stand apart disagree with the rest from this normal score on. Those that do are
# junk if they are this share of all that stand apart; a curve or a long tail leaves fewer.
DISAGREEMENT, DISAGREEING_SHARE = 2.0, 0.3
# Unless most of those are this many times as far, the others cannot be told from them [regression].
CLEAR_DISAGREEMENT = 2.5
# The score of any other row is shrunk for a leverage of at most this.
MOST_LEVERAGE = 3.0
# Beyond this score, Hotelling's law for few rows would crowd far junk onto the bulk.
HOTELLING_UP_TO = 3.0
# Scatter that follows the predictors at this level is no junk. It is named from this ratio of
# spreads on.
UNEQUAL_SCATTER_LEVEL, UNEQUAL_SCATTER_RATIO = 1e-4, 2.0
# With q fixed, errors are the sandwich's, but no less than this share of the model's variance: a
# level with a row or two shows none.
LEAST_OF_MODEL_VARIANCE = 0.2
# A surface that holds most rows is an exact fit if they have this many more values than it has
# coefficients, or if the others are a few spikes and no more than this many.
EXACT_VALUES, MOST_SPIKES = 5, 30
# This many fractions among counts, or this share of the rows, can be slips.
FEW_FRACTIONS, FRACTION_SHARE = 2, 0.005

# Curves.

# The rival shapes of noise: the power of the curve's height that it follows, and the share of the
# greatest height below which it levels off. The first is constant noise.
NOISE_SHAPES = (
    (0.0, 1.0), (0.5, 0.1), (0.5, 0.01), (0.5, 1e-4), (1.0, 0.4), (1.0, 0.15), (1.0, 0.05),
    (1.0, 0.015), (1.0, 3e-3), (1.0, 3e-4), (1.0, 1e-5), (1.0, 1e-9),
)  # fmt: skip
# Growing noise must beat constant noise by the first log likelihood. From the second on, it gets
# a fit of its own with which to try [curves].
EVIDENCE_OF_GROWTH, HINT_OF_GROWTH = 3.0, 0.75
# Short of this lead, a row is junk only if it is so under constant noise too [curves].
PROOF_OF_GROWTH = 8.0
# It weights the fit only where it varies by this factor. Short of that, the estimates stay those
# of least squares, and only flags and errors allow for it [curves].
NOISE_RATIO_TO_WEIGHT = 30.0
# With fewer spare rows, a curve that is so steep is refitted under each shape of noise [curves].
ROWS_THAT_SHOW_GROWTH = 20
# Rival curves are compared as normal noise plus junk, whose density at a score z is this over
# 1 + z, as a share of the normal's peak [curves].
CURVE_JUNK_DENSITY = 0.02
# Curves within this log likelihood are equally good, and the one nearest the user's start is taken.
AS_GOOD_A_CURVE = 2.0
# The starts already resist a cluster, and firmer weights only shrink the scale [curves].
MOST_GAMMA_OF_A_CURVE = 0.5
# A trimmed start rests on the rows within this many standard deviations.
NEAR_A_CURVE = 3.0
# Other starts are tried if a fit leaves this share of the variance, or neighbouring residuals are
# alike by this normal score. From the last score on, a note says that the curve misfits.
UNEXPLAINED, PATTERN_TO_SEARCH, PATTERN_TO_NOTE = 0.3, 3.0, 3.5
# The curve has the wrong shape if neighbouring residuals have this correlation, or if this many
# rows in turn leave it by small steps. Such rows are real [curves].
MISFIT_CORRELATION, MISFIT_RUN = 0.4, 6
# So are this many replicates that agree with one another and not with the curve [curves].
AGREEING_REPLICATES = 3
# Where a row has this leverage, the curve is also fitted without it [curves].
LEVERAGE_TO_BEND = 0.6
# Rows say nothing of the noise if more than this share of all have their very value.
TIED_SHARE = 0.15

# Intervals.

# With more events than this, Wald's intervals are as good as the likelihood's.
MOST_EVENTS_PROFILED = 2000
# The likelihood ratio's mean exceeds χ²'s by about this for each parameter, over the events. It is
# 0.75 for a normal mean, and more under heavy censoring [small samples].
BARTLETT_PER_PARAMETER = 1.0
# At this many events, a plain fit's sandwich and its model's variance are trusted equally.
EVENTS_FOR_SANDWICH = 100.0
# Kept rows that stand apart in a predictor are noted if they set this share of a coefficient, and
# the bulk reaches less than this share of the way to one.
REMOTE_SAY, REMOTE_REACH = 0.7, 0.3
# With fewer rows than this for each column, only gross outliers can be told, and so a pilot that
# rests on fewer may have no more than this gamma [small samples].
FEW_ROWS_PER_COLUMN, HARMLESS_GAMMA = 3, 0.08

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

# Rounding.

# Values are rounded if this share of them lie on one lattice; junk need not.
LEAST_ON_LATTICE = 0.6
# Rounding biases a log scale by r²/24, for cells r scales wide. From this value of r²√n on, that
# is half a standard error.
COARSE_ROUNDING = 8.0
# At a kink or a jump the bias is of the order of r itself, and this is the limit for r√n.
SHARP_ROUNDING = 1.0
# The steepest rise toward an end that is believed: a probability of x^0.1 below x.
LEAST_GROWTH = 3**0.1

# Starts.

# A gap may part two clusters if it has 20% of the rows on each side, is this share of the shortest
# half, and is so many times wider than any other.
BULK_EDGE, WIDE_GAP, STANDS_OUT = 7, 0.6, 2.2
# A Pareto's density is highest at its minimum, so a value there has at least this lower tail.
LEAST_LOWER_TAIL = 0.02
# The upper quartile of a standard normal's distances from 0 is 1.15; skew makes it larger.
SKEWED_QUARTILE = 1.6
# Rival starts are compared under these weights: robust, yet safe from collapse.
CONTEST_GAMMA = 0.5
# In interquartile ranges: how far outside a robust fit's support the bulk may still reach.
START_MARGIN = 0.4
# With fewer open intervals than this, their finite ends can pass for values.
FEW_CENSORED = 0.05
# A censored start trusts rows within this many halves of the shortest half: 3 sd of a normal.
CENSORED_FENCE = 4.5
# A censored start is refitted beyond its threshold only on more rows than this.
LEAST_BEYOND_EDGE = 10
# Fewer uncensored rows than this share, outside the fence, are not the bulk's.
LEAST_UNCENSORED = 0.1
# The lowest value is the threshold unless leaving it out gains the weight of this many rows.
THRESHOLD_GAIN = 4.0
# A threshold within this many standard errors of a truncation may be hidden by it.
CLEAR_OF_WINDOW = 5.0
# Rival pilots of a censored regression are compared as if a row had these odds of lying anywhere.
# At lower odds, a wide fit that takes in the junk wins where most rows are censored.
JUNK_AMONG_CENSORED = 0.15
# A regression's trimmed starts keep this share of the rows.
TRIMMED_SHARE = 0.6
# Rows this many times further out than the median row take no part in the search.
GROSS_DISTANCE = 5.0
# A cut that explains this share of the variance parts two clusters. The best cut of a normal sample
# explains 64%, and of a uniform one 75%.
CLEAR_SPLIT = 0.8
# A tied value is a plane of its own if it has this many times the rows of the next commonest.
PLANE_STANDS_OUT = 6

# The Hellinger method.

# A kernel estimate's tails are less ragged than Poisson counts. With this share of their bias
# removed, a fitted normal sd has about the bias of maximum likelihood at every sample size.
ROUGHNESS_FELT = 0.45
# That holds for the few rows' worth of affinity that noise takes from a light tail. What a long,
# sparse tail loses beyond them is all bias.
LIGHT_TAIL_ROWS = 3.0
# A width of more robust scales than this leaves no trace of the data's own spread.
WIDEST_BANDWIDTH = 20
# A smoothed model has no bias from a wide kernel, and less from the estimate's noise.
BANDWIDTH_WIDENING, LEAST_SMOOTHED_WIDTH = 1.5, 0.35

# The test of fit.

# Junk often reaches further in than the flags do, so each flag widens the margin left untested.
MARGIN_PER_FLAG, WIDEST_MARGIN = 1.0, 0.025
# Cells are merged until each expects this many rows, so that χ² holds.
LEAST_EXPECTED = 1.5

# SciPy's and custom families.

# A fit whose quantiles are this near a normal's, in sd, tends to one: a skewness of about 0.04.
NEARLY_NORMAL = 0.02
# Kolmogorov's distance that sampling and the neglect of junk do not explain.
FAR_FROM_DATA = 0.015
# Where a fitted location could put an infinite density on a row, the log kernel stops here.
DENSITY_CEILING = 5.5
# Mixtures and point masses.

# A component needs this many rows. One whose density rises by this many e-folds from its start is
# shrinking onto a tie.
COMPONENT_ROWS, COMPONENT_RISE = 5, 2.0
# Where their number is chosen, there are at most this many.
MOST_COMPONENTS_CHOSEN = 9
# Scattered junk holds less than this share. A minor component this many times as wide as all the
# others, which it covers, is such junk [mixtures].
MOST_SCATTER, BLANKET_WIDTH = 0.35, 3.0
# Rows that look like a long tail are scatter if most lie beyond this normal score [mixtures].
SCATTER_REACH = 7.0
# They are a tail if this share of them runs on to a cap (scatter lies on the open side too), and no
# gap takes more than this share of the way.
CAP_TAIL_SHARE, CAP_GAP = 0.75, 0.5
# Before any fit, rows are junk only past a gap that ends this many times as far out as it begins;
# a cluster, only past the second [real_columns].
FAR_RATIO, CLUSTER_RATIO = 4.0, 12.0
# Among values that span many decades, a gap must also be this share of their span in log x.
LEAST_LOG_GAP = 0.08
# A cluster has this many distinct values, and this share of the rows past its gap.
CLUSTER_VALUES, CLUSTER_TOGETHER = 4, 0.6
# A point mass has this many rows, and this share of them all.
SPIKE_ROWS, LEAST_SPIKE_SHARE = 5, 0.01
# It has this many times the rows of its neighbours, and the roots of the two counts differ by the
# second number, which is over three standard errors [real_columns].
SPIKE_RATIO, SPIKE_EXCESS = 1.5, 2.0
MOST_MASSES = 16
# A description is adequate up to this Cramér–von Mises statistic. A family that is true seldom
# exceeds it [real_columns, mixtures].
ADEQUATE = 0.11
# Past that, each unit of the statistic costs this much BIC [real_columns].
MISFIT_PRICE = 300.0
# In a mixture that was asked for, a spike with this share of the rows is a code.
CODE_SHARE = 0.05
# With fewer rows than this, the search is among single families.
ROWS_FOR_A_SEARCH = 20
# The search takes rows for scattered junk up to the first share wherever they lie, up to the second
# if most are far off, and beyond that only if they also lie on both sides [real_columns].
LONE_SCATTERED, FEW_SCATTERED = 0.004, 0.02
# No description is exactly true, so more rows than this make no misfit worse.
MOST_ROWS_JUDGED = 5000
# The families with a free skew that the search tries; the others add nothing to these.
SEARCHED_FLEXIBLE = ("sinh_arcsinh", "generalised_gamma")

# New rows have drifted if a check of unchanged rows would say so this seldom, and if the two
# distribution functions part by this much, which a shift of an eighth of a standard deviation
# does. Without the second, any large batch would drift (benchmarks/use.py).
DRIFT_LEVEL = 0.01
DRIFT_GAP = 0.05

# Naming junk; the junk table of benchmarks/use.py defends these. A value is a code if chance would
# repeat any so often this seldom.
CODE_LEVEL = 0.01
# A slip of unit needs this log odds over shapeless junk. Its rows are those whose log has at least
# this log density once the factor is undone.
UNITS_EVIDENCE = 2.5
UNITS_DENSITY = -6.0
# A cluster has this many rows, and a middle half no wider than so many of the bulk's, or than this
# share of its distance from the bulk.
LEAST_CLUSTER = 3
CLUSTER_SPREAD = 2.0
CLUSTER_SHARE_OF_GAP = 0.1
