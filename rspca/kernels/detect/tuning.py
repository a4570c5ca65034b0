"""The impulse detector's tuned constants. This module loads no NumPy, so settings can import it.

A band's *unit* is the usual size of its detail, and its *size* is its standard deviation.
"""

# The defaults of the `detect` stage.
GATE = 1.3
THRESHOLD = 7.0
LONE_THRESHOLD = 16.0

# Calibration.
CELL = 16  # side of the squares of the sample that are kept or dropped
FEWEST_CELLS = 16  # that are kept, however calm
FIT_PIXELS = 6000  # for the covariance and the ordinary scores
FEWEST_PIXELS = 9  # a band seen at fewer is left alone
PANEL_BANDS = 16  # the most bands that predict one another
LARGEST_SIZE = 20  # in units; in a smooth scene, far less than a standard deviation stands out

# Maps of classes or flags.
CLASS_EQUAL = 0.5  # the least share of neighbouring pixels that are equal
FEW_CLASSES, MOST_CLASSES = 32, 256

# Thresholds.
LOWEST_THRESHOLD = 4 / 7  # of `threshold`, however many samples are hit; below lies sensor noise
THIN_EVIDENCE = 1.5  # multiplies a threshold where fewer than two other bands can predict
ORDINARY_SCORE = 8  # caps the scores of samples that are no impulses, in the noise ratio
WHOLE_PIXEL = 2.0  # a whole pixel's score is divided by this, to be on the scale of a band's
# In a panel of under FEW_BANDS, an outlier's score grows with its height from LARGE_HEIGHT times
# the band's size, by at most LARGE_WEIGHT.
FEW_BANDS, LARGE_HEIGHT, LARGE_WEIGHT = 8, 2.0, 2.0

# Ground.
LEAST_SPREAD = 0.088  # of a point's height, in its two neighbours: a Gaussian of 0.4 pixels
# The spread that makes an outlier ground, in standard errors above half of the least, if it is
# in one band; in adjacent bands that all hold impulse noise; and where an object is likely.
SPREAD_ALONE, SPREAD_NOISY, SPREAD_LIKELY = 2.0, 0.0, -1.5
PARTNER = 0.25  # of the highest outlier's height, for one in the next band to count with it
SMOOTH = 0.3  # the RMS second difference of a smooth spectrum, over its mean

# Stuck values and dense impulses.
CERTAIN = 100.0  # their least score
FEWEST_FOR_SHARE = 200  # samples that a share can be told from
STUCK_SHARE = 0.03  # of a band's samples; from here on, any extreme value may be stuck
DENSE_SHARE = 0.06, 0.6  # of a band's samples
DENSE_NOISE = 0.35  # the least share of such a band's variance that is noise
DENSE_VALLEY = 0.3  # the most errors within a factor √2 of the limit, over those beyond it
DENSE_HEIGHT = 2.75  # the least median error of such impulses, in deviations of the ground
DENSE_SUPPORT = 3  # a sample is ground if that many times more neighbours are like it
DENSE_PREDICTORS = 4
CLUSTERED = 0.12  # how much likelier an impulse may be near another than anywhere
