"""The forms in which a delivery reaches users."""

import shutil

import numpy as np

from tests.io.reading import whole


def forms(folder, *mains):
    """The folder, a zip and a .tar.gz of it, and each main file, each as a list of inputs."""
    packed = [
        shutil.make_archive(f"{folder}-packed", kind, folder.parent, folder.name)
        for kind in ("zip", "gztar")
    ]
    return [[location] for location in (folder, *packed, *mains)]


def unfit(scene):
    """The rows and columns of the pixels that stay out of the fit, though they are valid."""
    fit = whole(scene.source).fit
    return [] if fit is None else np.argwhere(~fit).tolist()


def centres(scene):
    return [band.wavelength for band in scene.source.layout.bands]


def flags(*marks, count=1, shape=(24, 30), dtype="uint8", clear=0):
    """A quality layer with values at the (layer, row, column, value) of `marks`."""
    values = np.full((count, *shape), clear, dtype)
    for *place, value in marks:
        values[tuple(place)] = value
    return values
