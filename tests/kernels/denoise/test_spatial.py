import numpy as np
from scipy.fft import dctn, idctn

from rspca.kernels.denoise.spatial import ImageFilter


def slow_pass(image, gains):
    """Shrink every 4 x 4 patch by `gains(y, x, coefficients)`, and average."""
    padded = np.pad(image, 3, "symmetric")
    total, mass = np.zeros((2, *padded.shape))
    for y, x in np.ndindex(len(padded) - 3, padded.shape[1] - 3):
        c = dctn(padded[y : y + 4, x : x + 4], norm="ortho")
        gain = gains(y, x, c)
        weight = 1 / (0.1 + np.sum(gain**2))
        total[y : y + 4, x : x + 4] += weight * idctn(gain * c, norm="ortho")
        mass[y : y + 4, x : x + 4] += weight
    return (total / mass)[3:-3, 3:-3]


def test_the_filter_equals_one_that_transforms_patch_by_patch():
    image = np.random.default_rng(0).normal(size=(6, 300)).cumsum(axis=1)  # wider than a panel
    mean_only = np.arange(16).reshape(4, 4) == 0
    first = slow_pass(image, lambda y, x, c: np.maximum((abs(c) - 2.8).clip(0, 1), mean_only))
    pilot = np.pad(first, 3, "symmetric")

    def wiener(y, x, c):
        variance = dctn(pilot[y : y + 4, x : x + 4], norm="ortho") ** 2 * (1 - 0.4 * mean_only)
        return variance / (1 + variance)

    images = image[None].astype("float32")
    ImageFilter(np.ones(1), np.ones(1)).apply(images, np.ones(image.shape, bool))
    np.testing.assert_allclose(images[0], slow_pass(image, wiener), atol=1e-3)


def test_what_lies_in_missing_pixels_reaches_no_others():
    images = np.random.default_rng(1).normal(size=(2, 2, 30, 30)).astype("float32")
    held = np.add.outer(range(30), range(30)) > 20
    images[1] = np.where(held, images[0], 500)
    for pair in images:
        ImageFilter(np.ones(2), np.ones(2)).apply(pair, held)
    np.testing.assert_array_equal(images[0][:, held], images[1][:, held])
