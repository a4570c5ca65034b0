"""Say what each colour of a composite holds, from its model alone."""

import numpy as np

from rspca.errors import listed
from rspca.kernels import Array
from rspca.kernels.fit.groups import COLORS
from rspca.model import Model

# Each kind of light, and the wavelength in nm below which it lies.
KINDS = {
    "ultraviolet": 400,
    "blue light": 500,
    "green light": 600,
    "red light": 700,
    "red edge": 740,
    "near infrared": 1350,
    "short-wave infrared": 3000,
    "thermal infrared": 1e6,
    "microwaves": np.inf,
}
WORTH_NAMING = 0.3  # of the largest part of a colour
MOST_NAMED = 4  # bands


def legend(model: Model) -> dict[str, str]:
    """For red, green and blue: the main things that brighten it, the strongest first.

    A band's part in a channel is its weight times its standard deviation.
    """
    assert model.channels
    channels = model.channels
    if channels.method == "pca":
        return dict(zip(COLORS, channels.names, strict=True))
    if channels.method == "ycrcb":
        return dict.fromkeys(COLORS, "a mix of PC1, PC2 and PC3")
    weights = channels.forward / model.scales
    spread = np.where(np.any(model.variances), np.sqrt(model.variances), 1)
    parts = weights if channels.method == "bands" else weights * spread
    return {color: _contents(model, row) for color, row in zip(COLORS, parts, strict=True)}


def _contents(model: Model, parts: Array) -> str:
    kinds = [
        next(kind for kind, end in KINDS.items() if band.wavelength < end)
        if band.wavelength
        else ""
        for band in model.bands
    ]
    own = {kind: parts * (np.array(kinds) == kind) for kind in dict.fromkeys(kinds)}
    # Without wavelengths, bands that darken a colour do not cancel those that brighten it.
    totals = {kind: row.sum() if kind else row.clip(0).sum() for kind, row in own.items()}
    least = WORTH_NAMING * max(totals.values())
    main = [kind for kind in sorted(own, key=lambda kind: -totals[kind]) if totals[kind] > least]
    *first, last = [_named(model, kind, own[kind]) for kind in main] or ["nothing that varies"]
    return f"{', '.join(first)} and {last}" if first else last


def _named(model: Model, kind: str, parts: Array) -> str:
    bands = [model.bands[index] for index in np.flatnonzero(parts > WORTH_NAMING * parts.max())]
    names = listed([band.name for band in bands], MOST_NAMED)
    if not kind:
        return names
    lengths = [band.wavelength or 0 for band in bands]
    span = f"{min(lengths):.0f} to {max(lengths):.0f} nm"
    return f"{kind} ({names if len(bands) <= MOST_NAMED else span})"
