"""Harmonized Landsat and Sentinel-2 (HLS) granules."""

from dataclasses import replace

from rspca.io.deliveries.bandfiles import band_file, labelled, open_band_files
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.deliveries.sensors import find_sensor


def _match(location: str) -> object:
    file = band_file(location)
    return file.key if file and file.prefix.upper().startswith("HLS.L30") else None


def _open(files: list[str], request: Request) -> Delivery | None:
    delivery = open_band_files(labelled(files))
    # Numbered as OLI's bands are, but spelt as Sentinel-2's.
    return delivery and replace(delivery, sensor=find_sensor("landsat-oli"), zero_is_fill=False)


READER = Reader(_match, _open)
