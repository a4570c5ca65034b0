"""The method written out literally in float64, on whole arrays."""

import numpy as np


def pixels(cube):
    """(band, pixel) of the pixels that are valid in every band, and where they are."""
    valid = np.isfinite(cube).all(axis=0)
    return cube[:, valid].astype(float), valid


def pca(cube):
    """Eigenvalues, and (component, y, x) scores whose loadings sum to a positive number."""
    x, valid = pixels(cube)
    values, vectors = np.linalg.eigh(np.cov(x))
    vectors = vectors.T[::-1] * np.sign(vectors.T[::-1].sum(axis=1, keepdims=True))
    scores = np.full(cube.shape, np.nan)
    scores[:, valid] = vectors @ (x - x.mean(axis=1, keepdims=True))
    return values[::-1], scores


def refine_per_pixel(x, channels, iterations):
    """Alternate loadings and channels on centred (band, pixel) values."""
    y = channels.copy()
    for _ in range(iterations):
        alpha = np.linalg.lstsq(y.T, x.T)[0]
        for c in range(3):
            rest = x - sum(np.outer(alpha[o], y[o]) for o in range(3) if o != c)
            y[c] = alpha[c] @ rest / (alpha[c] @ alpha[c])
        y *= np.linalg.norm(alpha, axis=1)[:, None]
    return y


def laplacian(channels):
    """A missing neighbour, or one past the edge, counts as equal to the centre."""
    padded = np.pad(channels, [(0, 0), (1, 1), (1, 1)], constant_values=np.nan)
    around = padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]
    return sum(np.where(np.isnan(one), channels, one) for one in around) - 4 * channels


def rebuild(cube, channels, basis):
    terms = [np.ones((1, *cube.shape[1:])), channels]
    terms += [laplacian(channels)] * (basis in ("laplacian", "full"))
    terms += [channels**2] * (basis in ("quadratic", "full"))
    x, valid = pixels(cube)
    design = np.concatenate(terms)[:, valid].T
    design /= np.abs(design).max(axis=0)
    rebuilt = np.full(cube.shape, np.nan)
    rebuilt[:, valid] = (design @ np.linalg.lstsq(design, x.T)[0]).T
    return rebuilt


def mixed_cube(seed, bands=5, height=40, width=50):
    """Correlated bands with well separated eigenvalues."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(bands, bands)))[0]
    sources = rng.normal(size=(bands, height, width)) * 0.6 ** np.arange(bands)[:, None, None]
    return np.tensordot(axes, sources, 1)


def up_to_sign(actual, expected):
    """`expected`, with each component's sign as in `actual`."""
    signs = np.sign(np.nansum((actual * expected).reshape(len(actual), -1), axis=1))
    return (expected.T * signs).T
