"""The impulse detector's tuned constants. This module loads no NumPy, so settings can import it."""

# The defaults of the `detect` stage.
GATE = 1.3
THRESHOLD = 7.0
LONE_THRESHOLD = 16.0

FIT_PIXELS = 6000  # of the sample, for the covariance and the ordinary scores
FEWEST_PIXELS = 9  # a band seen at fewer is left alone
PANEL_BANDS = 16  # the most bands that predict one another
LARGEST_SIZE = 20  # in units; in a smooth scene, far less than a standard deviation stands out

LOWEST_THRESHOLD = 4 / 7  # of `threshold`, however many samples are hit; below lies sensor noise
THIN_EVIDENCE = 1.5  # multiplies a threshold where fewer than two other bands can predict
ORDINARY_SCORE = 8  # caps the scores of samples that are no impulses, in the noise ratio
NATURAL_WEIGHT = 0.6  # of a pixel that stands out in most bands with the spectrum of ground

# In a panel of under FEW_BANDS, an outlier's score grows with its height from LARGE_HEIGHT times
# the band's size, by at most LARGE_WEIGHT.
FEW_BANDS, LARGE_HEIGHT, LARGE_WEIGHT = 8, 2.0, 2.0
