"""Deliveries with one file for each band, which the file's name labels."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rspca.io.deliveries.delivery import Delivery, Entry
from rspca.io.deliveries.layers import FILE_LABELS, kind_of
from rspca.io.deliveries.reader import Reader, Request
from rspca.io.deliveries.sensors import band_code
from rspca.io.locations import folder_of, stem, time_in
from rspca.io.raster.dataset import RasterSource
from rspca.sources.tags import written_by_rspca

_LABELLED = re.compile(
    rf"(?P<prefix>.*?)(?:^|[_. -])(?:(?P<quality>{FILE_LABELS})|(?P<kind>S[RT]_|TOA_|BT_)?"
    r"B(?:AND[_ ]?)?(?P<number>\d{1,3}A?(?:_VCID_[12])?))"
    r"(?:_(?P<metres>[126]0)m)?(?P<suffix>[_. -](?!.*(?<![A-Z\d])B\d).*)?",
    re.IGNORECASE,
)


class BandFile(NamedTuple):
    """A file named prefix, label, suffix, as in "scene_B4_clipped.tif"."""

    location: str
    folder: str  # of its delivery
    prefix: str
    label: str
    suffix: str
    rank: tuple[int, bool]  # among files of one band, the lowest is read

    @property
    def key(self) -> tuple[str, str, str]:
        """What the files of one delivery share."""
        return self.folder, self.prefix, self.suffix


def band_file(location: str) -> BandFile | None:
    """What a name such as ..._SR_B4.TIF or ..._B8A_20m.jp2 says of a file."""
    match = _LABELLED.fullmatch(stem(location))
    if match is None:
        return None
    label = (match["quality"] or f"B{match['number']}").upper()
    # A band may be there twice: the finest pixels win, then surface reflectance.
    rank = int(match["metres"] or 0), (match["kind"] or "").upper() != "SR_"
    folder, suffix = folder_of(location), match["suffix"] or ""
    return BandFile(location, folder, match["prefix"], label, suffix, rank)


def labelled(files: Iterable[str]) -> list[BandFile]:
    """The band files among `files`."""
    return [file for file in map(band_file, files) if file]


def open_band_files(files: Sequence[BandFile]) -> Delivery | None:
    """The delivery of files with one key; None unless each holds a single band."""
    best: dict[str, BandFile] = {}
    for file in files:
        key = band_code(file.label) or file.label
        best[key] = min(best.get(key, file), file, key=lambda file: file.rank)
    entries = []
    for file in best.values():
        raster = RasterSource(file.location)
        band, *more = raster.layout.bands
        if any(other.left_out != "alpha" for other in more) or written_by_rspca(raster.layout.tags):
            return None
        reason = kind_of(file.label) or band.left_out
        entries.append(Entry(band, raster).but(name=file.label, described=True, left_out=reason))
    folder, prefix, suffix = files[0].key
    return replace(
        Delivery.of(entries[0].raster),
        name=(prefix or stem(folder)) + suffix,
        entries=tuple(entries),
        time=time_in(prefix) or time_in(suffix) or time_in(stem(folder)),
        loose=True,
    )


def quality_files(
    files: Iterable[BandFile], like: BandFile
) -> dict[str, Callable[[], RasterSource]]:
    """What opens each of the quality layers of a band's delivery, by label."""
    own = (file for file in files if file.key == like.key and kind_of(file.label))
    worst_first = sorted(own, key=lambda file: file.rank, reverse=True)
    return {file.label: partial(RasterSource, file.location) for file in worst_first}


def _open(files: list[str], request: Request) -> Delivery | None:
    return None if request.frames or len(files) == 1 else open_band_files(labelled(files))


READER = Reader(lambda location: (file := band_file(location)) and file.key, _open)
