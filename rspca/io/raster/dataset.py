"""One raster that GDAL opens, as a source."""

import copy
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from rasterio.enums import Interleaving, MaskFlags
from rasterio.io import DatasetReader

from rspca.errors import RspcaError
from rspca.io.locations import is_path, is_remote, local_file
from rspca.io.raster.bands import dataset_tags, declared_bands
from rspca.io.raster.handles import TRIES, Handles, files_behind
from rspca.io.raster.unreadable import refusal_of
from rspca.kernels import Array
from rspca.kernels.missing import stored_nodata
from rspca.sources.grid import Grid, Window
from rspca.sources.limits import check_size
from rspca.sources.probes import is_opacity
from rspca.sources.source import Band, Block, Layout, Source, Storage, both, widened

# Formats that decode slowly, or only from their start.
_COSTLY_DRIVERS = re.compile(r"JP2.*|JPEG.*|PNG|GIF|BIGGIF|WEBP|ECW|SENTINEL2|AAIGrid|XYZ|GRIB")
_COSTLY_PATHS = re.compile(r"/vsigzip/|\.(tar\.gz|tgz)[/}]|/vsizip/", re.IGNORECASE)
_CACHED_BYTES = 1 << 21  # of pixels that are parted into bands at once
_EXTREME = 3.39e38
_READ_AS = {"complex_int16": "complex64", "float16": "float32"}


class SeveralVariables(RspcaError):
    """A file has no bands of its own, but subdatasets."""


class Raster(Source):
    """The bands of one file or array, which can be chosen and described anew without a read."""

    location: str  # as messages show it
    driver: str
    files: tuple[Path, ...]
    notes: list[str]
    masks: list[str]  # what makes up `Block.mask`, in words
    wavelength_origin: str | None
    chosen = False  # whether its bands were chosen before, so that only empty ones are left out
    _indexes: list[int]  # from 1

    def with_bands(self, bands: Sequence[Band]) -> Self:
        """The same pixels, described otherwise."""
        if len(bands) != len(self._indexes):
            raise ValueError(f"{len(bands)} descriptions for {len(self._indexes)} bands")
        other = copy.copy(self)
        other.layout = replace(self.layout, bands=tuple(bands))
        return other

    def select(self, bands: Sequence[int]) -> Self:
        if list(bands) == list(range(len(self._indexes))):
            return self
        other = copy.copy(self)
        other._indexes = [self._indexes[band] for band in bands]
        return other.with_bands([self.layout.bands[band] for band in bands])

    @property
    def refusal(self) -> str | None:
        """Why its pixels cannot be used, though it can be described."""
        if self.layout.dtype.kind != "c":
            return None
        return (
            f"{self.location} holds complex values, which rspca does not analyse. "
            "Convert them to amplitude or intensity first."
        )


class RasterSource(Raster):
    """All bands of one raster, with the metadata that it declares unless `bands` replaces it.

    Its internal or sidecar mask and its alpha band make up `Block.mask`.
    """

    def __init__(self, location: str, *, bands: tuple[Band, ...] | None = None) -> None:
        location = str(location)
        if is_path(location):
            if not Path(location).exists():
                raise RspcaError(f"{location} does not exist. Check the path.")
            location = str(Path(location).absolute())
        self._handles = Handles(location)
        self.location = self._handles.shown
        self.notes, self.masks = [], []
        try:
            with self._handles.borrow() as dataset:
                self._describe(dataset)
                flags = dataset.mask_flag_enums
        except SeveralVariables:
            raise
        except RspcaError as error:
            raise RspcaError(refusal_of(Path(location), self.location) or str(error)) from None
        self._alpha: int | None = None
        self._mask: Literal["shared", "own"] | None = None
        self._find_masks(flags)
        if bands is not None:
            self.layout = self.with_bands(bands).layout

    def _describe(self, dataset: DatasetReader) -> None:
        if not dataset.count:
            raise SeveralVariables(f"{self.location} has no bands. Name a raster, or a variable.")
        check_size(self.location, dataset.height, dataset.width, dataset.count)
        _refuse_truncated(dataset, self._handles)
        self.driver = dataset.driver
        envi = self._handles.rewrapped
        names = [envi.header] if envi else files_behind(dataset.files)
        files = (self._handles.file, *map(local_file, names))
        self.files = tuple(dict.fromkeys(file for file in files if file))
        self._indexes = list(dataset.indexes)
        parts = dataset.tags(ns="SUBDATASETS").values() if self.driver == "GTiff" else ()
        self.pages = [name for name in parts if name.startswith("GTIFF_DIR:")]
        types = [np.dtype(_READ_AS.get(name, name)) for name in dataset.dtypes]
        self._mixed = len(set(types)) > 1
        dtype = np.result_type(*set(types))
        bands, self.wavelength_origin = declared_bands(dataset)
        storage = _storage(dataset, self._handles.location, names)
        self._handles.light = storage == "plain" and self.driver == "GTiff"
        self._by_pixel = self._handles.light and dataset.interleaving == Interleaving.pixel
        self.layout = Layout(
            grid=self._grid(dataset),
            bands=tuple(widened(band, own, dtype) for band, own in zip(bands, types, strict=True)),
            dtype=dtype,
            tags=dataset_tags(dataset),
            tile=_tile(dataset, storage),
            storage=storage,
        )

    def _grid(self, dataset: DatasetReader) -> Grid:
        transform, crs = dataset.transform, dataset.crs or None
        if not np.isfinite(transform[:6]).all():
            raise RspcaError(f"The georeferencing of {self.location} is not finite. Repair it.")
        if transform.is_identity or transform.is_degenerate:
            transform = None
        gcps, gcp_crs = dataset.gcps
        try:
            rpcs = dataset.rpcs
        except (KeyError, ValueError, TypeError):
            rpcs = None
            self.notes.append(f"The RPCs of {self.location} are incomplete, and are dropped.")
        return Grid(dataset.height, dataset.width, crs, transform, tuple(gcps), gcp_crs, rpcs)

    def _find_masks(self, flags: Sequence[Sequence[MaskFlags]]) -> None:
        bands, alpha = list(self.layout.bands), None
        for index, band in enumerate(bands):
            if len(bands) == 1 or "alpha" not in (band.color, band.name.lower()):
                continue
            if band.wavelength is None and alpha is None and is_opacity(self.select([index])):
                alpha, bands[index] = index + 1, replace(band, left_out="alpha")
                self.masks.append(f"0 in the alpha band (band {alpha})")
            else:
                bands[index] = replace(band, color="undefined")
                self.notes.append(f"Band {index + 1} is labelled alpha but holds data; it is kept.")
        self._alpha = alpha
        if MaskFlags.per_dataset in flags[0] and MaskFlags.alpha not in flags[0]:
            self._mask = "shared"
        elif not all(flags):
            self._mask = "own"
        if self._mask:
            self.masks.append("pixels outside the file's mask")
        self.layout = replace(self.layout, bands=tuple(bands), masked=bool(self.masks))

    def read(self, window: Window) -> Block:
        if self.refusal:
            raise RspcaError(self.refusal)
        count, dtype = len(self._indexes), self.layout.dtype
        values = np.empty((count, *window.shape), dtype)

        def fill(dataset: DatasetReader) -> Array | None:
            if self._mixed:
                for index, plane in zip(self._indexes, values, strict=True):
                    plane[...] = dataset.read(index, window=window.ranges)
            elif self._by_pixel and count > 2:
                self._read_by_pixel(dataset, window, values)
            else:
                dataset.read(self._indexes, window=window.ranges, out=values)
            return self._read_mask(dataset, window)

        mask = self._handles.attempt(fill, TRIES if self.layout.storage == "remote" else 1)
        if dtype == "float32":
            _unify_extremes(values, self.layout.nodata)
        return Block(window, values, self.layout.nodata, mask)

    def _read_by_pixel(self, dataset: DatasetReader, window: Window, values: Array) -> None:
        """Read an uncompressed, pixel-interleaved GeoTIFF as it is stored, and part the bands here.

        GDAL parts them quickly only for all bands of tiles, and else takes many times as long.
        """
        whole, tile = self._indexes == list(dataset.indexes), self.layout.tile
        if whole and tile != (1, 1):
            dataset.read(window=window.ranges, out=values)
            return
        pixels = _CACHED_BYTES // (dataset.count * values.itemsize)
        bands = slice(None) if whole else np.subtract(self._indexes, 1)
        strips = max(pixels // window.width, 1), dataset.width
        for part in window.split(*(strips if tile == (1, 1) else tile)):
            stored = np.empty((*part.shape, dataset.count), values.dtype).transpose(2, 0, 1)
            dataset.read(window=part.ranges, out=stored)
            for run in part.split(max(pixels // part.width, 1), dataset.width):
                values[:, *run.inside(window)] = stored[bands, *run.inside(part)]

    def _read_mask(self, dataset: DatasetReader, window: Window) -> Array | None:
        mask = None
        if self._mask:
            indexes = self._indexes if self._mask == "own" else [1]
            mask = dataset.read_masks(indexes, window=window.ranges) > 0
        if self._alpha:
            mask = both(mask, dataset.read([self._alpha], window=window.ranges) > 0)
        return mask


def _unify_extremes(values: Array, nodata: Sequence[float | None]) -> None:
    """Tags round float32's extreme to −3.4e38 or −3.40282e38, whichever the samples hold."""
    for plane, declared in zip(values, nodata, strict=True):
        if declared is not None and _EXTREME < abs(declared) < np.inf:
            beyond = plane < -_EXTREME if declared < 0 else plane > _EXTREME
            plane[beyond] = stored_nodata(declared, plane.dtype)


def subdatasets(location: str) -> dict[str, str]:
    """The parts of a container such as a GeoPackage, each with its GDAL location."""
    with Handles(location).borrow() as dataset:
        tags = dataset.tags(ns="SUBDATASETS")
    found = [value for key, value in tags.items() if key.endswith("_NAME")]
    return {re.split(r'":|\.\w+:', name)[-1].strip("/"): name for name in found}


def _storage(dataset: DatasetReader, location: str, files: list[str]) -> Storage:
    names = [location, *files]
    if _COSTLY_DRIVERS.fullmatch(dataset.driver) or _COSTLY_PATHS.search(location):
        return "costly"
    if any(name.lower().endswith(".jp2") for name in names):
        return "costly"
    if any(map(is_remote, names)):
        return "remote"
    packed = "COMPRESSION" in dataset.tags(ns="IMAGE_STRUCTURE")
    chunked = dataset.driver != "GTiff" and dataset.block_shapes[0][0] > 1
    return "compressed" if packed or chunked else "plain"


def _tile(dataset: DatasetReader, storage: Storage) -> tuple[int, int]:
    rows, columns = dataset.block_shapes[0]
    # Part of an uncompressed strip is read at its own cost; part of a tile is not.
    return (1, 1) if storage == "plain" and columns >= dataset.width else (rows, columns)


def _refuse_truncated(dataset: DatasetReader, handles: Handles) -> None:
    """GDAL reads the missing end of a raw file as zeros, and finds a TIFF's only on reaching it."""
    if handles.stamp is None:
        return
    needed, header = 0, dataset.tags(ns="ENVI")
    if dataset.driver == "GTiff" and is_path(handles.location):
        rows, columns = dataset.block_shapes[0]
        last = f"{(dataset.width - 1) // columns}_{(dataset.height - 1) // rows}"
        needed = sum(
            int(dataset.get_tag_item(f"BLOCK_{item}_{last}", "TIFF", dataset.count) or 0)
            for item in ("OFFSET", "SIZE")
        )
    elif _is_raw(dataset, handles):
        samples = dataset.count * dataset.height * dataset.width
        start = header.get("header_offset", "")
        needed = samples * np.dtype(dataset.dtypes[0]).itemsize + (
            int(start) if start.isdigit() else 0
        )
    if handles.stamp[0] < needed:
        raise RspcaError(
            f"{handles.shown} is truncated: it has {handles.stamp[0]:,} bytes, and its header "
            f"calls for {needed:,}. Copy or download it again."
        )


def _is_raw(dataset: DatasetReader, handles: Handles) -> bool:
    packed = dataset.tags(ns="ENVI").get("file_compression", "0") != "0"
    if packed or "NBITS" in dataset.tags(1, ns="IMAGE_STRUCTURE"):
        return False
    return dataset.driver in ("ENVI", "EHdr") and is_path(handles.location)
