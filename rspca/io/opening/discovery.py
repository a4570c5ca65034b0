"""From the files, folders, archives and URLs that the user names to the deliveries in them."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rspca.errors import RspcaError, listed
from rspca.io.deliveries.bandfiles import band_file
from rspca.io.deliveries.catalog import READERS
from rspca.io.deliveries.delivery import Delivery
from rspca.io.deliveries.reader import Request
from rspca.io.deliveries.sensors import band_code
from rspca.io.folders import contents, is_container, is_preview, rasters_among
from rspca.io.locations import file_name, folder_of, is_path, natural_order, redact, stem
from rspca.io.opening.tiles import are_tiles, lie_apart
from rspca.io.opening.variables import open_file
from rspca.io.opening.virtual import with_sources
from rspca.io.opening.wavelengths import with_sensor
from rspca.io.raster.bands import wavelength_in
from rspca.sources.limits import check_size
from rspca.sources.tags import written_by_rspca

_NOT_IMAGES = re.compile(r"[/\\](QI_DATA|HTML|AUX_DATA|gap_mask)[/\\]")
_SIDECAR = re.compile(
    r"(.*?)(\.aux)?\.(txt|xml|json|hdr|msk|ovr|rpb|prj|tfw|wld|md5|imd|til|dim|met|j2w)",
    re.IGNORECASE,
)


def find_deliveries(inputs: Sequence[str], request: Request) -> list[Delivery]:
    """The deliveries in the order given; those of one folder by date, else by name."""
    if not inputs:
        raise RspcaError("No input is named. Give a raster, band files, a folder or a URL.")
    deliveries: list[Delivery] = []
    named: list[str] = []

    def flush() -> None:
        files = [file for file in named if not _is_extra(file)] or named
        if not request.frames and files == sorted(files) and all(map(band_file, files)):
            files = sorted(files, key=natural_order)  # a shell puts B10 before B2
        deliveries.extend(_opened(files, request))
        named.clear()

    locations = [_checked(str(location)) for location in inputs]
    for location in _without_sidecars(locations, request):
        if (files := _files_for(location, request)) is not None:
            flush()
            # A shell pattern may name a delivery twice: by its main file, and by its folder.
            seen = {delivery.members for delivery in deliveries} - {()}
            deliveries += [d for d in _unpack(location, files, request) if d.members not in seen]
        else:
            named.append(_data_file(location, request))
    flush()
    return deliveries if request.frames else _by_place(deliveries, request)


def _without_sidecars(locations: list[str], request: Request) -> list[str]:
    """Drop the metadata that a shell pattern brings along with the rasters that it describes."""
    rasters = rasters_among(locations)
    bases = {*rasters, *(folder_of(file) + stem(file) for file in rasters)}
    sidecars = {file: base[1] for file in locations if (base := _SIDECAR.fullmatch(file))}
    if not (rasters and sidecars):
        return locations
    mains = (file for file in sidecars if bases.intersection(_files_for(file, request) or ()))
    folders = set(map(folder_of, [*mains, *filter(band_file, rasters)]))
    dropped = {f for f, base in sidecars.items() if base in bases or folder_of(f) in folders}
    return [location for location in locations if location not in dropped]


def _checked(location: str) -> str:
    if not is_path(location):
        return location
    try:
        path = Path(location).expanduser()
        if location and path.exists():
            return str(path.resolve() if path.is_dir() else path.absolute())
    except (OSError, RuntimeError) as error:
        raise RspcaError(f"Cannot reach {location}: {error}. Check the path.") from None
    raise RspcaError(f"{redact(location) or 'An empty path'} does not exist. Check the path.")


def _is_extra(file: str) -> bool:
    return is_preview(file) or _NOT_IMAGES.search(file) is not None


def _data_file(location: str, request: Request) -> str:
    """`location`, or the data that it is the ENVI header of."""
    if not location.lower().endswith(".hdr"):
        return location
    for file in rasters_among(request.beside(location)):
        if stem(location) in (file_name(file), stem(file)):
            return file
    raise RspcaError(f"{redact(location)} is a header with no data file beside it. Name the data.")


def _files_for(location: str, request: Request) -> list[str] | None:
    """The files that a folder, an archive or a delivery's main file stands for."""
    if is_container(location):
        return contents(location)
    found = None
    for reader in READERS if is_path(location) else ():
        if (files := reader.named_by(location, request)) is not None:
            if any(map(reader.match, rasters_among(files))):
                return files
            found = files  # several providers call theirs METADATA.XML, so another may know it
    return found


def _unpack(location: str, files: list[str], request: Request) -> list[Delivery]:
    """The deliveries among the files that `location` stands for."""
    rasters = rasters_among(files)
    rasters = [file for file in rasters if not _is_extra(file)] or rasters
    if not rasters:
        raise RspcaError(f"No raster was found for {location}. Name the raster files themselves.")
    deliveries = _opened(rasters, request, named=False)
    deliveries = [
        p for p in deliveries if not written_by_rspca(p.entries[0].raster.layout.tags)
    ] or deliveries
    if all(delivery.time for delivery in deliveries):
        deliveries.sort(key=lambda delivery: delivery.time or "")
    if not request.frames:
        deliveries = _one_scene(_by_place(deliveries, request, stem(location)), location, request)
    read = {entry.raster.location for delivery in deliveries for entry in delivery.entries}
    read.update(*(delivery.members for delivery in deliveries))
    passed = [file_name(f) for f in rasters if f not in read and not band_file(f)]
    if passed and len(rasters) > 1:
        deliveries[0] = deliveries[0].noting(
            f"Not read from {file_name(location)}: {listed(passed)}."
        )
    return deliveries


def _one_scene(deliveries: list[Delivery], location: str, request: Request) -> list[Delivery]:
    """A folder's deliveries, if they are one scene, its tiles, or one for each date."""
    deliveries = [delivery for delivery in deliveries if len(delivery.entries) > 1] or deliveries
    if are_tiles(deliveries, request.mosaic):
        return deliveries
    times = {delivery.time for delivery in deliveries}
    if len(deliveries) > 1 and (None in times or len(times) < len(deliveries)):
        raise RspcaError(
            f"{location} holds several scenes: {listed(delivery.name for delivery in deliveries)}. "
            "Name one, or the files to stack."
        )
    centres = [band.wavelength for band in deliveries[0].bands if band.wavelength]
    dated = any("time" in band.tags for band in deliveries[0].bands)
    if deliveries[0].loose and not dated and len(centres) >= 2 * len(set(centres)) > 2:
        raise RspcaError(f"{location} holds several captures. Name the files of one.")
    return deliveries


def _opened(
    files: Sequence[str], request: Request, named: bool = True, within: tuple[str, ...] = ()
) -> list[Delivery]:
    """Offer the files to each reader in turn. What none opens is read as it declares itself.

    `named` is False for the contents of a folder. `within` are the VRTs that led to these files.
    """
    check_size("The input", 1, 1, len(files))
    if len(set(files)) < len(files):
        twice = next(file for file in files if files.count(file) > 1)
        raise RspcaError(f"{redact(twice)} is named twice. Name each file once.")
    found: dict[str, list[Delivery]] = {}  # by its first file
    rest, tiles = set(files), set[str]()
    for reader in READERS:
        groups: dict[object, list[str]] = {}
        for file in filter(rest.__contains__, files):
            groups.setdefault(reader.match(file), []).append(file)
        for key, group in groups.items():
            if key is not None and (delivery := reader.open(group, request)):
                if delivery.loose and not delivery.sensor and lie_apart(delivery.entries):
                    tiles |= set(group)  # B1 and B2 are squares of a chessboard, and no bands
                    continue
                found[group[0]] = [replace(delivery, members=tuple(group))]
                rest -= set(group)
    # Beside a delivery's bands in a folder, other rasters are someone's results or masks.
    bands = set(filter(band_file, rest - tiles))
    if not named and len(bands) + sum(len(one.entries) for (one,) in found.values()) > 1:
        rest = bands
    for file in filter(rest.__contains__, files):
        found[file] = open_file(file, request)
        if file.lower().endswith(".vrt") and (real := os.path.realpath(file)) not in within:
            behind = partial(_behind_vrt, request, (*within, real))
            found[file] = [with_sources(delivery, behind) for delivery in found[file]]
    return [delivery for file in files for delivery in found.get(file, ())]


def _behind_vrt(request: Request, within: tuple[str, ...], files: list[str]) -> list[Delivery]:
    deliveries = _opened(files, replace(request, variable=None, axes=None), within=within)
    return [with_sensor(delivery, None) for delivery in _merge_single_bands(deliveries)]


def _by_place(
    deliveries: list[Delivery], request: Request, name: str | None = None
) -> list[Delivery]:
    """Merge single-band files; where they are tiles, only those that lie in the same place."""
    firsts = (delivery.entries[0] for delivery in deliveries)
    if not (request.mosaic or (request.mosaic is None and lie_apart(firsts))):
        return _merge_single_bands(deliveries, name)
    places: dict[object, list[Delivery]] = {}
    for delivery in deliveries:
        grid = delivery.entries[0].raster.layout.grid
        places.setdefault((grid.transform, grid.window), []).append(delivery)
    if len(places) == 1:
        return deliveries
    return [one for group in places.values() for one in _merge_single_bands(group)]


def _merge_single_bands(deliveries: list[Delivery], name: str | None = None) -> list[Delivery]:
    """Single-band files from no known delivery make one delivery, in the place of the first."""
    singles = [
        delivery
        for delivery in deliveries
        if not (delivery.members or delivery.sensor)
        and sum(band.left_out != "alpha" for band in delivery.bands) == 1
    ]
    if len(singles) < 2:
        return deliveries
    bands = [delivery.bands[0] for delivery in singles]
    labels = [
        file.label if (file := band_file(p.entries[0].raster.location)) else "" for p in singles
    ]
    options = (
        [band.name if band.described else "" for band in bands],
        [label if band_code(label) else "" for label in labels],
        [delivery.name for delivery in singles],
        [f"{stem(folder_of(p.entries[0].raster.location))} {p.name}" for p in singles],
    )
    names = next(
        (each for each in options if all(each) and len(set(each)) == len(each)), options[2]
    )
    entries = tuple(
        delivery.entries[0].but(
            name=label,
            described=True,
            wavelength=band.wavelength or wavelength_in(delivery.name),
            tags={"time": delivery.time, **band.tags} if delivery.time else band.tags,
        )
        for delivery, band, label in zip(singles, bands, names, strict=True)
    )
    origin = "file names" if any(entry.band.wavelength for entry in entries) else None
    merged = replace(
        singles[0],
        name=name or common_name([delivery.name for delivery in singles]),
        entries=entries,
        time=None,
        loose=len({delivery.time for delivery in singles}) == 1,
        wavelength_origin=singles[0].wavelength_origin or origin,
    )
    dropped = {id(delivery) for delivery in singles[1:]}
    return [merged if p is singles[0] else p for p in deliveries if id(p) not in dropped]


def common_name(names: Sequence[str]) -> str:
    """The whole words that start all names, or the first name if there are none."""
    words = [re.findall(r"[_. -]*[^_. -]+", name) for name in names]
    shared = next(
        (n for n, column in enumerate(zip(*words, strict=False)) if len(set(column)) > 1), None
    )
    return "".join(words[0][:shared]) or names[0]
