"""From the files, folders, archives and URLs that the user names to the products in them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from rspca.errors import RspcaError, listed
from rspca.io.deliveries import enmap, landsat, sentinel2
from rspca.io.deliveries.bandfiles import BandFile, band_file, open_band_files
from rspca.io.deliveries.delivery import Product
from rspca.io.deliveries.sensors import band_code
from rspca.io.folders import contents, is_container, rasters_among
from rspca.io.locations import file_name, folder_of, is_path, natural_order, redact, stem, time_in
from rspca.io.opening.variables import open_file
from rspca.io.raster.bands import wavelength_in
from rspca.sources.limits import check_size
from rspca.sources.tags import written_by_rspca

Beside = Callable[[str], Sequence[str]]  # the files of the delivery that a file lies in

_PREVIEW = re.compile(
    r"(?<![a-z])(preview|thumb(nail)?|browse|quicklook|TCI|PVI)(?![a-z])|(^|-)QL_|_VER$",
    re.IGNORECASE,
)
_NOT_IMAGES = re.compile(r"[/\\](QI_DATA|HTML|AUX_DATA|gap_mask)[/\\]")
_SIDECAR = re.compile(
    r"(.*?)(\.aux)?\.(txt|xml|json|hdr|msk|ovr|rpb|prj|tfw|wld|md5)", re.IGNORECASE
)


def find_products(inputs: Sequence[str], variable: str | None, frames: bool) -> list[Product]:
    """The products in the order given; those of one folder by date, else by name."""
    if not inputs:
        raise RspcaError("No input is named. Give a raster, band files, a folder or a URL.")
    products: list[Product] = []
    named: list[str] = []
    beside = _neighbours()

    def flush() -> None:
        files = [file for file in named if not _is_extra(file)] or named
        if not frames and files == sorted(files) and all(map(band_file, files)):
            files = sorted(files, key=natural_order)  # a shell puts B10 before B2
        products.extend(_products(files, beside, variable, frames))
        named.clear()

    locations = [_checked(str(location)) for location in inputs]
    for location in _without_sidecars(locations):
        if delivery := _delivery(location):
            flush()
            products += _unpack(location, *delivery, variable, frames)
        else:
            named.append(_data_file(location, beside))
    flush()
    return products if frames else _merge_single_bands(products)


def _without_sidecars(locations: list[str]) -> list[str]:
    """Drop the metadata that a shell pattern brings along with the rasters that it describes."""
    rasters = rasters_among(locations)
    bases = {*rasters, *(folder_of(file) + stem(file) for file in rasters)}
    deliveries = {folder_of(file) for file in rasters if _is_labelled(file)}
    return [
        location
        for location in locations
        if not (base := _SIDECAR.fullmatch(location))
        or not (base[1] in bases or folder_of(location) in deliveries)
    ]


def _is_labelled(file: str) -> bool:
    return bool(band_file(file) or enmap.IMAGE.fullmatch(file_name(file)))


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


def _neighbours() -> Beside:
    @cache
    def listing(folder: str) -> list[str]:
        try:
            return contents(folder) if (Path(folder) / "GRANULE").is_dir() else contents(folder, 0)
        except RspcaError:
            return []

    return lambda file: listing(sentinel2.delivery_folder(file)) if is_path(file) else []


def _is_extra(file: str) -> bool:
    return bool(_PREVIEW.search(stem(file)) or _NOT_IMAGES.search(file))


def _data_file(location: str, beside: Beside) -> str:
    """`location`, or the data that it is the ENVI header of."""
    if not location.lower().endswith(".hdr"):
        return location
    for file in rasters_among(beside(location)):
        if stem(location) in (file_name(file), stem(file)):
            return file
    raise RspcaError(f"{redact(location)} is a header with no data file beside it. Name the data.")


def _delivery(location: str) -> tuple[list[str], str] | None:
    """The files that a container or a metadata file stands for, and how their names start."""
    if is_container(location):
        return contents(location), ""
    if not is_path(location):
        return None
    name = file_name(location)
    if sentinel2.MTD.fullmatch(name) or name.lower() == "manifest.safe":
        return contents(folder_of(location)), ""
    if match := landsat.MTL.fullmatch(name) or enmap.METADATA.fullmatch(name):
        return contents(folder_of(location), 0), landsat.product_id(match[1])
    return None


def _unpack(
    location: str, files: list[str], start: str, variable: str | None, frames: bool
) -> list[Product]:
    rasters = rasters_among(files)
    rasters = [file for file in rasters if not _is_extra(file)] or rasters
    own = [file for file in rasters if landsat.product_id(file_name(file)).startswith(start)]
    if not own and sum(bool(landsat.MTL.fullmatch(file_name(file))) for file in files) == 1:
        own = [file for file in rasters if band_file(file)]
    if not own:
        raise RspcaError(f"No raster was found for {location}. Name the raster files themselves.")
    # Beside a delivery's bands, other rasters are someone's results or masks.
    labelled = list(filter(_is_labelled, own))
    if len(labelled) > 1 or any(enmap.IMAGE.fullmatch(file_name(file)) for file in labelled):
        own = labelled
    products = _products(own, lambda _: files, variable, frames)
    products = [
        p for p in products if not written_by_rspca(p.entries[0].raster.layout.tags)
    ] or products
    if all(product.time for product in products):
        products.sort(key=lambda product: product.time or "")
    if not frames:
        products = _one_scene(_merge_single_bands(products, stem(location)), location)
    read = {entry.raster.location for product in products for entry in product.entries}
    passed = [file_name(f) for f in rasters if f not in read and not start and not band_file(f)]
    if passed and len(rasters) > 1:
        products[0] = products[0].noting(f"Not read from {file_name(location)}: {listed(passed)}.")
    return products


def _one_scene(products: list[Product], location: str) -> list[Product]:
    """A folder's products, if they are one scene or one for each date."""
    products = [product for product in products if len(product.entries) > 1] or products
    times = {product.time for product in products}
    if len(products) > 1 and (None in times or len(times) < len(products)):
        raise RspcaError(
            f"{location} holds several scenes: {listed(product.name for product in products)}. "
            "Name one, or the files to stack."
        )
    centres = [band.wavelength for band in products[0].bands if band.wavelength]
    dated = any("time" in band.tags for band in products[0].bands)
    if products[0].loose and not dated and len(centres) >= 2 * len(set(centres)) > 2:
        raise RspcaError(f"{location} holds several captures. Name the files of one.")
    return products


def _products(
    files: Sequence[str], beside: Beside, variable: str | None, frames: bool
) -> list[Product]:
    check_size("The input", 1, 1, len(files))
    if len(set(files)) < len(files):
        twice = next(file for file in files if files.count(file) > 1)
        raise RspcaError(f"{redact(twice)} is named twice. Name each file once.")
    groups: dict[object, list[str]] = {}
    labels: dict[str, BandFile] = {}
    for file in files:
        key: object = file
        if variable is None and (image := enmap.IMAGE.fullmatch(file_name(file))):
            key = folder_of(file), image[1]
        elif variable is None and (label := band_file(file)):
            labels[file], key = label, label.product
        groups.setdefault(key, []).append(file)
    products = []
    for key, group in groups.items():
        product = None
        if group[0] in labels:
            product = open_band_files([labels[file] for file in group], beside(group[0]))
            if product and not product.sensor and (frames or len(group) == 1):
                product = None
        elif isinstance(key, tuple):
            product = enmap.open_enmap(group, key[1], beside(group[0]))
        products += [product] if product else [_plain(file, variable) for file in group]
    return products


def _plain(location: str, variable: str | None) -> Product:
    product = open_file(location, variable)
    return replace(product, time=time_in(product.name))


def _merge_single_bands(products: list[Product], name: str | None = None) -> list[Product]:
    """Single-band files from no known delivery make one product, in the place of the first."""
    singles = [
        product
        for product in products
        if not product.sensor and sum(band.left_out != "alpha" for band in product.bands) == 1
    ]
    if len(singles) < 2:
        return products
    bands = [product.bands[0] for product in singles]
    labels = [
        file.label if (file := band_file(p.entries[0].raster.location)) else "" for p in singles
    ]
    options = (
        [band.name if band.described else "" for band in bands],
        [label if band_code(label) else "" for label in labels],
        [product.name for product in singles],
        [f"{stem(folder_of(p.entries[0].raster.location))} {p.name}" for p in singles],
    )
    names = next(
        (each for each in options if all(each) and len(set(each)) == len(each)), options[2]
    )
    entries = tuple(
        product.entries[0].but(
            name=label,
            described=True,
            wavelength=band.wavelength or wavelength_in(product.name),
            tags={"time": product.time, **band.tags} if product.time else band.tags,
        )
        for product, band, label in zip(singles, bands, names, strict=True)
    )
    origin = "file names" if any(entry.band.wavelength for entry in entries) else None
    merged = replace(
        singles[0],
        name=name or common_name([product.name for product in singles]),
        entries=entries,
        time=None,
        loose=len({product.time for product in singles}) == 1,
        wavelength_origin=singles[0].wavelength_origin or origin,
    )
    dropped = {id(product) for product in singles[1:]}
    return [merged if p is singles[0] else p for p in products if id(p) not in dropped]


def common_name(names: Sequence[str]) -> str:
    """The whole words that start all names, or the first name if there are none."""
    words = [re.findall(r"[_. -]*[^_. -]+", name) for name in names]
    shared = next(
        (n for n, column in enumerate(zip(*words, strict=False)) if len(set(column)) > 1), None
    )
    return "".join(words[0][:shared]) or names[0]
