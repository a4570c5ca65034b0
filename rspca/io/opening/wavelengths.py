"""Giving a delivery's bands their wavelengths and their order, and leaving out the unsuitable."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rspca.errors import RspcaError, listed
from rspca.io.deliveries.delivery import Delivery, Entry
from rspca.io.deliveries.sensors import (
    CLOUD_RULES,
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
from rspca.sources.flags import Flags
from rspca.sources.source import Band
from rspca.sources.tags import written_by_rspca

_THERMAL_FROM = 3000  # nm
_NOT_LIGHT = ("quality", "alpha")


def _measured(delivery: Delivery) -> list[int]:
    return [index for index, band in enumerate(delivery.bands) if band.left_out not in _NOT_LIGHT]


def with_quality(delivery: Delivery) -> Delivery:
    """Set quality layers aside by their names, and take clouds from the best of them."""
    entries = tuple(
        entry.but(left_out="quality", tags={**entry.band.tags, CLASSES: "yes"})
        if is_quality(entry.band.name)
        else entry
        for entry in delivery.entries
    )
    named = {entry.band.name.upper(): entry for entry in entries}
    rule = next((name for name in CLOUD_RULES if name in named), None)
    if rule and not delivery.clouds:
        layer = named[rule].raster.select([named[rule].index])
        delivery = replace(delivery, clouds=(Flags(layer, CLOUD_RULES[rule]),))
    return replace(delivery, entries=entries)


def with_sensor(delivery: Delivery, given: Sensor | None) -> Delivery:
    """Wavelengths from the sensor given, else the one recognised, else from colour names."""
    places, bands = _measured(delivery), delivery.bands
    own = [bands[place] for place in places]
    if given and delivery.sensor and given.zero_is_fill and given.name != delivery.sensor.name:
        raise RspcaError(
            f"{delivery.name} is from {delivery.sensor.name}, not {given.name}. Leave out --sensor."
        )
    sensor = given or delivery.sensor or recognise(own)
    if sensor is None:
        return _with_colors(delivery)
    rows = _rows(sensor, own, delivery.name) if given else [sensor.band(band.name) for band in own]
    origin = delivery.wavelength_origin
    for place, band, row in zip(places, own, rows, strict=True):
        if row is None:
            continue
        if given or band.wavelength is None:
            band = with_wavelength(band, row.wavelength or 0.0, row.fwhm)
            origin = sensor.name if " " in sensor.name else f"the {sensor.name} table"
        if sensor.band(band.name) != row or delivery.loose:
            band = replace(band, name=row.name, described=True)
        bands[place] = replace(band, left_out=band.left_out or row.left_out)
    if given and not all(sensor.band(band.name) for band in own):
        names = listed((bands[place].name for place in places), most=13)
        delivery = delivery.noting(f"The bands of {delivery.name} are taken as {names}.")
    return replace(delivery.with_bands(bands), sensor=sensor, wavelength_origin=origin)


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


def _with_colors(delivery: Delivery) -> Delivery:
    places, bands = _measured(delivery), delivery.bands
    centres = [color_in(bands[place].name) for place in places]
    if (
        written_by_rspca(delivery.entries[0].raster.layout.tags)
        or any(band.wavelength for band in bands)
        or not all(centres)
    ):
        return delivery
    for place, centre in zip(places, centres, strict=True):
        bands[place] = replace(bands[place], wavelength=centre)
    return replace(delivery.with_bands(bands), wavelength_origin="the colours in the bands' names")


def with_wavelengths(
    deliveries: Sequence[Delivery], wavelengths: Sequence[float]
) -> list[Delivery]:
    """Apply the user's list: to all bands, to each delivery's, or to those not left out."""
    size = wavelength_unit(wavelengths)
    every = [_measured(delivery) for delivery in deliveries]
    used = [
        [i for i, band in enumerate(delivery.bands) if not band.left_out] for delivery in deliveries
    ]
    for places in (every, used):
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
    """Leave out thermal and panchromatic bands that no table marked, beside reflective ones."""
    reflective = sum((band.wavelength or _THERMAL_FROM) < _THERMAL_FROM for band in delivery.bands)
    bands = []
    for band in delivery.bands:
        if not band.left_out and reflective >= 3 and (band.wavelength or 0) >= _THERMAL_FROM:
            band = replace(band, left_out="thermal")
        elif not band.left_out and re.fullmatch("pan(chro(matic)?)?", folded(band.name)):
            band = replace(band, left_out="panchromatic")
        bands.append(band)
    return delivery.with_bands(bands)


def in_order(delivery: Delivery) -> Delivery:
    """Sort separate band files: by a satellite's table, by wavelength, or by their labels."""
    if not delivery.loose:
        return delivery
    sensor, measured = delivery.sensor, [delivery.entries[place] for place in _measured(delivery)]
    others = [entry for entry in delivery.entries if entry.band.left_out in _NOT_LIGHT]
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
    return replace(delivery, entries=(*measured, *others))
