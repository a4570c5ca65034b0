"""Giving a delivery's bands their wavelengths and their order, and leaving out the unsuitable."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rspca.errors import RspcaError, listed
from rspca.io.deliveries.delivery import NOT_LIGHT, Delivery, Entry
from rspca.io.deliveries.layers import kind_of, with_flags
from rspca.io.deliveries.sensors import (
    Sensor,
    band_code,
    color_in,
    folded,
    recognise,
    wavelength_unit,
)
from rspca.io.locations import natural_order
from rspca.io.raster.bands import with_wavelength
from rspca.sources.align import CLASSES
from rspca.sources.source import Band
from rspca.sources.tags import written_by_rspca

_THERMAL_FROM = 3000  # nm
# Beside no spectral bands, an index or a cloud cover is what the user wants to analyse.
_DERIVED = ("index", "cloud")


def _measured(delivery: Delivery) -> list[int]:
    return [index for index, band in enumerate(delivery.bands) if band.left_out not in NOT_LIGHT]


def with_quality(delivery: Delivery) -> Delivery:
    """Set aside the layers whose names say that they are no bands, and take flags from them."""
    entries, layers = [], {}
    for entry in delivery.entries:
        kind = kind_of(entry.band.name) if entry.band.described else None
        if kind in ("quality", "mask"):
            layers[entry.band.name] = partial(entry.raster.select, [entry.index])
            entry = entry.but(left_out=kind, tags={**entry.band.tags, CLASSES: "yes"})
        elif kind and not entry.band.wavelength:
            entry = entry.but(left_out=kind)
        entries.append(entry)
    return with_flags(replace(delivery, entries=tuple(entries)), layers)


def with_sensor(delivery: Delivery, given: Sensor | None) -> Delivery:
    """Wavelengths from the sensor given, else the one recognised, else from colour names."""
    places, bands = _measured(delivery), delivery.bands
    own = [bands[place] for place in places]
    if given and delivery.sensor and given.numbered and given.name != delivery.sensor.name:
        raise RspcaError(
            f"{delivery.name} is from {delivery.sensor.name}, not {given.name}. Leave out --sensor."
        )
    sensor = given or delivery.sensor or recognise(bands)
    if sensor is None:
        return _with_colors(delivery)
    rows = _rows(sensor, own, delivery.name) if given else [sensor.band(band.name) for band in own]
    origin = delivery.wavelength_origin
    for place, band, row in zip(places, own, rows, strict=True):
        if row is None:
            continue
        if given or band.wavelength is None:
            band = with_wavelength(band, row.wavelength or 0.0, row.fwhm)
        if band is not bands[place] or origin is None:  # a reader may have used the table
            origin = sensor.name if " " in sensor.name else f"the {sensor.name} table"
        if sensor.band(band.name) != row or delivery.loose:
            band = replace(band, name=row.name, described=True)
        bands[place] = replace(band, left_out=band.left_out or row.left_out)
    if given and not all(sensor.band(band.name) for band in own):
        names = listed((bands[place].name for place in places), most=13)
        delivery = delivery.noting(f"The bands of {delivery.name} are taken as {names}.")
    return _with_colors(
        replace(delivery.with_bands(bands), sensor=sensor, wavelength_origin=origin)
    )


def _rows(sensor: Sensor, bands: Sequence[Band], where: str) -> Sequence[Band | None]:
    """The table's row for each band: by its name or colour, else by the usual layouts."""
    rows = [sensor.band(band.name) for band in bands]
    strangers = [band.name for band in bands if band_code(band.name) and not sensor.band(band.name)]
    if sensor.numbered and strangers:
        raise RspcaError(
            f"{where} has {listed(strangers)}, which {sensor.name} has not. Check --sensor."
        )
    custom = " " in sensor.name
    if not custom:
        rows = [row or _nearest(sensor, band) for row, band in zip(rows, bands, strict=True)]
    found = [row.name for row in rows if row]
    # A few other layers do not cancel the bands that are known; unnamed bands may be anything.
    others_named = all(row or band.described for row, band in zip(rows, bands, strict=True))
    enough = len(found) == len(bands) or (others_named and len(found) >= 2 and not custom)
    distinct = len(set(found)) == len(found) or all(sensor.band(band.name) for band in bands)
    return rows if enough and distinct else sensor.layout(len(bands), where)


def _nearest(sensor: Sensor, band: Band) -> Band | None:
    """The table's band within 6% of this one's wavelength, or of the colour in its name."""
    centre = band.wavelength or (color_in(band.name) or band).wavelength
    if centre is None:
        return None
    row = min(sensor.bands, key=lambda row: abs((row.wavelength or 0) - centre))
    return row if abs((row.wavelength or 0) / centre - 1) < 0.06 else None


def _with_colors(delivery: Delivery) -> Delivery:
    """Give each band that has no wavelength that of the colour in its name."""
    if written_by_rspca(delivery.entries[0].raster.layout.tags):
        return delivery
    bands, origin = delivery.bands, delivery.wavelength_origin
    for place in _measured(delivery):
        band = bands[place]
        if not band.wavelength and (color := color_in(band.name)):
            left_out = band.left_out or color.left_out
            bands[place] = replace(band, wavelength=color.wavelength, left_out=left_out)
            origin = origin or "the colours in the bands' names"
    return replace(delivery.with_bands(bands), wavelength_origin=origin)


def with_wavelengths(
    deliveries: Sequence[Delivery], wavelengths: Sequence[float]
) -> list[Delivery]:
    """Apply the user's list: to all bands, to each delivery's, or to those not left out."""
    size = wavelength_unit(wavelengths)
    every = [_measured(delivery) for delivery in deliveries]
    used = [
        [i for i, band in enumerate(delivery.bands) if not band.left_out] for delivery in deliveries
    ]
    listable = [
        [i for i, band in enumerate(each.bands) if band.left_out not in ("quality", "alpha")]
        for each in deliveries
    ]
    for places in (every, used, listable):
        if sum(map(len, places)) == len(wavelengths):
            values = iter(wavelengths)
        elif all(len(each) == len(wavelengths) for each in places):
            values = iter(list(wavelengths) * len(deliveries))
        else:
            continue
        changed = []
        for delivery, each in zip(deliveries, places, strict=True):
            bands = delivery.bands
            for place in each:
                centre = round(float(next(values)) * size, 6)
                bands[place] = with_wavelength(bands[place], centre, bands[place].fwhm)
            changed.append(replace(delivery.with_bands(bands), wavelength_origin="--wavelengths"))
        return changed
    raise RspcaError(
        f"{len(wavelengths)} wavelengths are given for the {sum(map(len, every))} bands of "
        f"{listed(delivery.name for delivery in deliveries)}. Give one for each band, in order."
    )


def without_unsuitable(delivery: Delivery) -> Delivery:
    """Leave out thermal and panchromatic bands that no table marked, beside reflective ones.

    Indices and cloud covers come back if the delivery turns out to have no spectral bands.
    """
    spectral = sum(bool(band.wavelength) for band in delivery.bands) >= 2
    reflective = sum((band.wavelength or _THERMAL_FROM) < _THERMAL_FROM for band in delivery.bands)
    bands = []
    for band in delivery.bands:
        if not band.left_out and reflective >= 3 and (band.wavelength or 0) >= _THERMAL_FROM:
            band = replace(band, left_out="thermal")
        elif not band.left_out and re.fullmatch("pan(chro(matic)?)?", folded(band.name)):
            band = replace(band, left_out="panchromatic")
        elif band.left_out in _DERIVED and not spectral:
            band = replace(band, left_out=None)
        bands.append(band)
    return delivery.with_bands(bands)


def in_order(delivery: Delivery) -> Delivery:
    """Sort separate band files: by a satellite's table, by wavelength, or by their labels."""
    if not delivery.loose:
        return delivery
    sensor, measured = delivery.sensor, [delivery.entries[place] for place in _measured(delivery)]
    others = [entry for entry in delivery.entries if entry.band.left_out in NOT_LIGHT]
    if sensor and sensor.numbered:
        table = [band.name for band in sensor.bands]
        # ETM+ has band 6 twice. With one in its place, positions equal band numbers.

        def place(entry: Entry) -> int:
            name = entry.band.name.replace("B6_VCID_1", "B6")
            return table.index(name) if name in table else len(table)

        measured.sort(key=place)
    elif 2 * sum(bool(entry.band.wavelength) for entry in measured) > len(measured):
        measured.sort(key=lambda entry: entry.band.wavelength or math.inf)
    elif all(band_code(entry.band.name) for entry in measured):
        measured.sort(key=lambda entry: natural_order(entry.band.name))
    return replace(delivery, entries=(*measured, *others))
