"""Rate regions by the principal components of their indicators."""

from typing import NamedTuple

import numpy as np

from rspca.kernels import Array
from rspca.kernels.fit.moments import block_moments
from rspca.kernels.fit.pca import Components, divisors, eigen


class Rating(NamedTuple):
    components: Components
    scores: Array  # (region, 3); 0 past the number of indicators
    ranks: Array  # 1 for the highest first score; equal scores share the better rank


def rate(table: Array) -> Rating:
    """Rank the regions of a (region, indicator) table, which has no gaps.

    Each indicator is scaled to (x − mean) / (max − min). The regions get their scores on the first
    three principal components of the result, and are ranked by the first.
    """
    moments = block_moments(table.T[:, :, None], extremes=True)
    scales = divisors(moments, "range")
    components = eigen(moments.covariance / np.outer(scales, scales))
    # Not by BLAS, whose rounding depends on a row's position: equal rows must tie.
    scores = np.einsum("ri,ci->rc", (table - moments.mean) / scales, components.weights[:3])
    ranks = np.searchsorted(np.sort(-scores[:, 0]), -scores[:, 0]) + 1
    return Rating(components, np.pad(scores, [(0, 0), (0, 3 - scores.shape[1])]), ranks)
