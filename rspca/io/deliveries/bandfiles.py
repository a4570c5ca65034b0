"""Products delivered as one file for each band, which the file's name labels."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rspca.io.deliveries import landsat, sentinel2
from rspca.io.deliveries.delivery import Entry, Product
from rspca.io.deliveries.sensors import QUALITY, band_code, find_sensor, is_quality
from rspca.io.folders import rasters_among
from rspca.io.locations import stem, time_in
from rspca.io.raster.dataset import RasterSource
from rspca.sources.flags import CLOUD_LAYERS, Flags
from rspca.sources.tags import written_by_rspca

_LABELLED = re.compile(
    rf"(?P<prefix>.*?)(?:^|[_. -])(?:(?P<quality>{QUALITY})|(?P<kind>S[RT]_|TOA_|BT_)?"
    r"B(?:AND[_ ]?)?(?P<number>\d{1,3}A?(?:_VCID_[12])?))"
    r"(?:_(?P<metres>[126]0)m)?(?P<suffix>[_. -](?!.*(?<![A-Z\d])B\d).*)?",
    re.IGNORECASE,
)
_CLOUDS = re.compile("|".join(CLOUD_LAYERS), re.IGNORECASE)


class BandFile(NamedTuple):
    location: str
    product: tuple[str, str, str]  # its delivery's folder, and what is before and after the label
    label: str
    rank: tuple[int, bool]  # among files of one band, the lowest is read


def band_file(location: str) -> BandFile | None:
    """What a name such as LC08_..._SR_B4.TIF or T33UUU_..._B8A_20m.jp2 says of a file."""
    match = _LABELLED.fullmatch(stem(location))
    if match is None:
        return None
    label = (match["quality"] or f"B{match['number']}").upper()
    if landsat.EARLY_ID.match(match["prefix"]):
        label = landsat.early_code(label)
    folder, prefix = sentinel2.delivery_folder(location), landsat.product_id(match["prefix"])
    # Sentinel-2 L2A repeats bands at coarser sizes; Landsat orders may add Level 1 to Level 2.
    rank = int(match["metres"] or 0), (match["kind"] or "").upper() != "SR_"
    return BandFile(location, (folder, prefix, match["suffix"] or ""), label, rank)


def open_band_files(files: Sequence[BandFile], beside: Sequence[str]) -> Product | None:
    """The product of files with one `BandFile.product`; None unless each holds a single band."""
    best: dict[str, BandFile] = {}
    for file in files:
        key = band_code(file.label) or file.label
        best[key] = min(best.get(key, file), file, key=lambda file: file.rank)
    entries = []
    for file in best.values():
        raster = RasterSource(file.location)
        band, *others = raster.layout.bands
        if any(other.left_out != "alpha" for other in others) or written_by_rspca(
            raster.layout.tags
        ):
            return None
        reason = "quality" if is_quality(file.label) else band.left_out
        entries.append(Entry(band, raster).but(name=file.label, described=True, left_out=reason))
    folder, prefix, suffix = files[0].product
    product = replace(
        Product.of(entries[0].raster),
        name=prefix + suffix if prefix else stem(folder) + suffix,
        entries=tuple(entries),
        time=time_in(prefix) or time_in(suffix) or time_in(stem(folder)),
        loose=True,
    )
    if prefix.upper().startswith("HLS.L30"):
        # Numbered as OLI's bands are, but spelt as Sentinel-2's.
        return replace(product, sensor=find_sensor("landsat-oli"), zero_is_fill=False)
    known = landsat.describe(product, prefix, beside) or sentinel2.describe(product, prefix, beside)
    return _with_clouds(known, files[0], beside) if known else product


def _with_clouds(product: Product, first: BandFile, beside: Sequence[str]) -> Product:
    """Find the product's cloud layer, also where only some of its files were named."""
    others = filter(
        None, map(band_file, rasters_among([file for file in beside if _CLOUDS.search(file)]))
    )
    layers = [f for f in others if f.product == first.product and f.label in CLOUD_LAYERS]
    if not layers:
        return product
    layer = min(layers, key=lambda file: (CLOUD_LAYERS.index(file.label), file.rank))
    raster, rule = RasterSource(layer.location), layer.label
    if rule == "BQA" and re.search(r"L[CO]8\d{13}", first.product[1]):
        rule = "BQA before Collection 1"
    return replace(product, clouds=(Flags(raster, rule),), files=(*product.files, *raster.files))
