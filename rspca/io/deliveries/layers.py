"""Layers that measure no light, known by their names, and the pixels that they flag.

`layers.json` holds patterns for the names of each kind of layer, and the classes or bits that mean
cloud (the best layer first) or a defect. "bit of band 1" says that each band has a bit of its own.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rspca.io.deliveries.delivery import Delivery, Entry
from rspca.io.deliveries.sensors import band_code
from rspca.io.raster.dataset import Raster
from rspca.sources.flags import Rule

_TABLES = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
_KINDS = {kind: re.compile("|".join(patterns), re.I) for kind, patterns in _TABLES["kinds"].items()}
# The labels that providers give to such files, beside those of the bands.
FILE_LABELS = f"{_KINDS['quality'].pattern}|[SV][AZ]A"


def kind_of(name: str) -> str | None:
    """What a layer is if it is no spectral band: "quality", "mask", "angle", "index"..."""
    return next((k for k, names in _KINDS.items() if names.fullmatch(name)), None)


def with_flags(delivery: Delivery, layers: Mapping[str, Callable[[], Raster]]) -> Delivery:
    """Take clouds and defects from the layers whose names say what their values mean.

    `layers` gives a function that opens each, since most are never read.
    """

    def named(pattern: str) -> list[Raster]:
        return [layer() for name, layer in layers.items() if re.fullmatch(pattern, name, re.I)]

    for pattern, rule in _TABLES["clouds"].items():
        for raster in [] if delivery.clouds else named(pattern):
            delivery = delivery.with_clouds(raster, _rule(rule))
    if any(entry.defects for entry in delivery.entries):
        return delivery
    for pattern, rule in _TABLES["defects"].items():
        for raster in named(pattern):
            entries = (entry.with_defects(raster, _rule(rule, entry)) for entry in delivery.entries)
            delivery = replace(delivery, entries=tuple(entries))
    return delivery


def _rule(table: Mapping[str, Any], entry: Entry | None = None) -> Rule:
    patterns = [sum(1 << bit for bit in bits) for bits in table.get("bits", {}).values()]
    number = re.fullmatch(r"B([1-9])", band_code(entry.band.name) or "") if entry else None
    if number and "bit of band 1" in table:
        patterns.append(1 << (table["bit of band 1"] + int(number[1]) - 1))
    return Rule(tuple(table.get("classes", {}).values()), tuple(patterns))
