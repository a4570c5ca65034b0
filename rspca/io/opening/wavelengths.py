"""Giving a product's bands their wavelengths and their order, and leaving out the unsuitable."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from rspca.errors import RspcaError, listed
from rspca.io.deliveries.delivery import Entry, Product
from rspca.io.deliveries.sensors import (
    Sensor,
    band_code,
    color_in,
    folded,
    is_quality,
    recognise,
    wavelength_unit,
)
from rspca.io.locations import natural_order
from rspca.io.raster.bands import with_wavelength
from rspca.sources.align import CLASSES
from rspca.sources.flags import CLOUD_LAYERS, Flags
from rspca.sources.source import Band
from rspca.sources.tags import written_by_rspca

_THERMAL_FROM = 3000  # nm
_NOT_LIGHT = ("quality", "alpha")


def _measured(product: Product) -> list[int]:
    return [index for index, band in enumerate(product.bands) if band.left_out not in _NOT_LIGHT]


def with_quality(product: Product) -> Product:
    """Set quality layers aside by their names, and take clouds from the best of them."""
    entries = tuple(
        entry.but(left_out="quality", tags={**entry.band.tags, CLASSES: "yes"})
        if is_quality(entry.band.name)
        else entry
        for entry in product.entries
    )
    named = {entry.band.name.upper(): entry for entry in entries}
    # The bits of BQA differ between collections, which only a delivery's name tells apart.
    rule = next((name for name in CLOUD_LAYERS if name in named and name != "BQA"), None)
    if rule and not product.clouds:
        layer = named[rule].raster.select([named[rule].index])
        product = replace(product, clouds=(Flags(layer, rule),))
    return replace(product, entries=entries)


def with_sensor(product: Product, given: Sensor | None) -> Product:
    """Wavelengths from the sensor given, else the one recognised, else from colour names."""
    places, bands = _measured(product), product.bands
    own = [bands[place] for place in places]
    if given and product.sensor and given.zero_is_fill and given.name != product.sensor.name:
        raise RspcaError(
            f"{product.name} is from {product.sensor.name}, not {given.name}. Leave out --sensor."
        )
    sensor = given or product.sensor or recognise(own)
    if sensor is None:
        return _with_colors(product)
    rows = _rows(sensor, own, product.name) if given else [sensor.band(band.name) for band in own]
    origin = product.wavelength_origin
    for place, band, row in zip(places, own, rows, strict=True):
        if row is None:
            continue
        if given or band.wavelength is None:
            band = with_wavelength(band, row.wavelength or 0.0, row.fwhm)
            origin = sensor.name if " " in sensor.name else f"the {sensor.name} table"
        if sensor.band(band.name) != row or product.loose:
            band = replace(band, name=row.name, described=True)
        bands[place] = replace(band, left_out=band.left_out or row.left_out)
    if given and not all(sensor.band(band.name) for band in own):
        names = listed((bands[place].name for place in places), most=13)
        product = product.noting(f"The bands of {product.name} are taken as {names}.")
    return replace(product.with_bands(bands), sensor=sensor, wavelength_origin=origin)


def _rows(sensor: Sensor, bands: Sequence[Band], where: str) -> Sequence[Band | None]:
    """The table's row for each band: by name, by colour, or by the usual layouts."""
    named = [sensor.band(band.name) for band in bands]
    if all(named):
        return named
    if sensor.zero_is_fill and all(band_code(band.name) for band in bands):
        strangers = listed(band.name for band, row in zip(bands, named, strict=True) if not row)
        raise RspcaError(f"{where} has {strangers}, which {sensor.name} has not. Check --sensor.")
    centres = [band.wavelength or color_in(band.name) or 0 for band in bands]
    if all(centres) and " " not in sensor.name:
        rows = [min(sensor.bands, key=lambda row: abs((row.wavelength or 0) - c)) for c in centres]
        near = all(
            abs((row.wavelength or 0) / c - 1) < 0.06 for row, c in zip(rows, centres, strict=True)
        )
        if near and len({row.name for row in rows}) == len(rows):
            return rows
    return sensor.layout(len(bands), where)


def _with_colors(product: Product) -> Product:
    places, bands = _measured(product), product.bands
    centres = [color_in(bands[place].name) for place in places]
    if (
        written_by_rspca(product.entries[0].raster.layout.tags)
        or any(band.wavelength for band in bands)
        or not all(centres)
    ):
        return product
    for place, centre in zip(places, centres, strict=True):
        bands[place] = replace(bands[place], wavelength=centre)
    return replace(product.with_bands(bands), wavelength_origin="the colours in the bands' names")


def with_wavelengths(products: Sequence[Product], wavelengths: Sequence[float]) -> list[Product]:
    """Apply the user's list: to all bands, to each product's, or to those not left out."""
    size = wavelength_unit(wavelengths)
    every = [_measured(product) for product in products]
    used = [
        [i for i, band in enumerate(product.bands) if not band.left_out] for product in products
    ]
    for places in (every, used):
        if sum(map(len, places)) == len(wavelengths):
            values = iter(wavelengths)
        elif all(len(each) == len(wavelengths) for each in places):
            values = iter(list(wavelengths) * len(products))
        else:
            continue
        changed = []
        for product, each in zip(products, places, strict=True):
            bands = product.bands
            for place in each:
                centre = round(float(next(values)) * size, 6)
                bands[place] = with_wavelength(bands[place], centre, bands[place].fwhm)
            changed.append(replace(product.with_bands(bands), wavelength_origin="--wavelengths"))
        return changed
    raise RspcaError(
        f"{len(wavelengths)} wavelengths are given for the {sum(map(len, every))} bands of "
        f"{listed(product.name for product in products)}. Give one for each band, in order."
    )


def without_unsuitable(product: Product) -> Product:
    """Leave out thermal and panchromatic bands that no table marked, beside reflective ones."""
    reflective = sum((band.wavelength or _THERMAL_FROM) < _THERMAL_FROM for band in product.bands)
    bands = []
    for band in product.bands:
        if not band.left_out and reflective >= 3 and (band.wavelength or 0) >= _THERMAL_FROM:
            band = replace(band, left_out="thermal")
        elif not band.left_out and re.fullmatch("pan(chro(matic)?)?", folded(band.name)):
            band = replace(band, left_out="panchromatic")
        bands.append(band)
    return product.with_bands(bands)


def in_order(product: Product) -> Product:
    """Sort separate band files: by a satellite's table, by wavelength, or by their labels."""
    if not product.loose:
        return product
    sensor, measured = product.sensor, [product.entries[place] for place in _measured(product)]
    others = [entry for entry in product.entries if entry.band.left_out in _NOT_LIGHT]
    if sensor and sensor.zero_is_fill:
        table = [band.name for band in sensor.bands]
        # ETM+ has band 6 twice. With one in its place, positions equal band numbers.

        def place(entry: Entry) -> int:
            name = entry.band.name.replace("B6_VCID_1", "B6")
            return table.index(name) if name in table else len(table)

        measured.sort(key=place)
    elif all(entry.band.wavelength for entry in measured):
        measured.sort(key=lambda entry: entry.band.wavelength or 0)
    elif all(band_code(entry.band.name) for entry in measured):
        measured.sort(key=lambda entry: natural_order(entry.band.name))
    return replace(product, entries=(*measured, *others))
