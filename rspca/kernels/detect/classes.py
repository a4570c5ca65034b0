"""Telling maps of classes or flags from measurements. Their single pixels are no impulses."""

import numpy as np

from rspca.kernels import Array
from rspca.kernels.detect.tuning import CLASS_EQUAL, FEW_CLASSES, MOST_CLASSES


def is_class_map(image: Array) -> bool:
    """Whether a (y, x) band, NaN where missing, is patches of a few codes.

    Most neighbours in a column must be equal. A coarsely quantised measurement can be like that
    too, but it has more levels, and passes from one to the next in order of value.
    """
    above, below = image[:-1], image[1:]
    equal = above == below
    if np.count_nonzero(equal) < CLASS_EQUAL * np.count_nonzero(
        equal | (above < below) | (above > below)
    ):
        return False
    codes = np.unique(image[~np.isnan(image)])
    if not FEW_CLASSES < len(codes) <= MOST_CLASSES:
        return len(codes) <= FEW_CLASSES
    borders = equal[:-2] & ~equal[1:-1] & equal[2:]
    jumps = np.searchsorted(codes, above[1:-1][borders]) - np.searchsorted(
        codes, below[1:-1][borders]
    )
    return bool(2 * (np.abs(jumps) > len(codes) / 8).sum() > len(jumps))
