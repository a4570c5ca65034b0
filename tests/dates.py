"""A date with clouds that its product flags."""

import numpy as np

from tests.support import write_scene


def cloudy_delivery(folder, cube, cloud):
    """Six bands as Landsat 7 files, with dull grey where the quality layer flags a `cloud`."""
    folder = folder / "delivery"
    folder.mkdir()
    stem = "LE07_L1TP_119038_20000317_20200918_02_T1"
    for number, band in zip((1, 2, 3, 4, 5, 7), cube, strict=True):
        values = np.where(cloud, 110, band).astype("uint8")
        write_scene(folder / f"{stem}_B{number}.TIF", values[None])
    write_scene(folder / f"{stem}_QA_PIXEL.TIF", np.where(cloud, 8, 64).astype("uint16")[None])
    return folder
