"""Write a source's blocks as a tiled GeoTIFF with all of its metadata."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from rspca.errors import RspcaError
from rspca.kernels import Array
from rspca.kernels.missing import stored_nodata
from rspca.sources.grid import Window
from rspca.sources.source import Band, Block, Layout

CODECS: dict[str, dict[str, int]] = {
    "none": {},
    "deflate": {"zlevel": 1},
    "zstd": {"zstd_level": 1},
    "lzw": {},
}
Masking = Literal["nodata", "band", "none"]
Encoded = tuple[Array, Array | None]  # values, and the mask band


@dataclass(frozen=True)
class Encoding:
    """How a source's missing data fits a GeoTIFF, which has one nodata value and one mask."""

    layout: Layout
    # A source's mask becomes nodata if there is any, or always a mask band, or is left out.
    masking: Masking = "nodata"

    @cached_property
    def _marks(self) -> set[np.generic | None]:
        return {stored_nodata(nodata, self.layout.dtype) for nodata in self.layout.nodata}

    @property
    def dtype(self) -> np.dtype:
        """The source's, unless bands differ in nodata: only NaN is then free in all of them."""
        dtype = self.layout.dtype
        return dtype if len(self._marks) == 1 else np.result_type(dtype, np.float32)

    @property
    def nodata(self) -> float | None:
        if len(self._marks) > 1:
            return math.nan
        declared, (mark,) = self.layout.nodata[0], self._marks
        if mark is not None:
            return float(mark)
        return declared if self.dtype.kind == "f" else None

    @property
    def has_mask(self) -> bool:
        needed = self.masking == "band" or (self.masking == "nodata" and self.nodata is None)
        return self.layout.masked and needed

    def encode(self, block: Block) -> Encoded:
        values, mask = block.values, None
        if self.has_mask:
            # GDAL lets a mask band override nodata, so it must cover empty pixels too.
            mask = np.full(block.window.shape, 255, np.uint8)
            if block.valid_samples is not None:
                some = np.any if self.nodata is not None else np.all
                mask *= some(block.valid_samples, axis=0)
        shared = self.has_mask and block.mask is not None and len(block.mask) == 1
        unsaid = block.mask is not None and not shared and self.masking != "none"
        burn = len(self._marks) > 1 or unsaid
        if burn and self.nodata is not None and block.valid_samples is not None:
            values = np.where(block.valid_samples, values, self.dtype.type(self.nodata))
        return values.astype(self.dtype, copy=False), mask


class Writer:
    """One GeoTIFF being written. `name` is what errors call it."""

    def __init__(
        self,
        path: Path,
        name: str,
        encoding: Encoding,
        *,
        tile: tuple[int, int],
        compress: str,
        cog: bool,
        threads: int,
    ) -> None:
        self.path, self.name, self.encoding = path, name, encoding
        self.compress, self.cog, self.threads = compress, cog, threads
        # The COG driver only copies, so it starts from a plain file.
        self.first = path.with_name("plain.tif") if cog else path
        layout, grid = encoding.layout, encoding.layout.grid
        options: dict[str, Any] = {}
        if compress != "none" and not cog:
            predictor = 3 if encoding.dtype.kind == "f" else 2
            options = {"compress": compress, "predictor": predictor, "num_threads": threads}
            options |= CODECS[compress]
        colors = [ColorInterp[band.color] for band in layout.bands]
        is_rgb = [band.color for band in layout.bands[:3]] == ["red", "green", "blue"]
        with self._guarded(), _unplaced():
            self._dataset = dataset = rasterio.open(
                self.first, "w", driver="GTiff", height=grid.height, width=grid.width,
                count=len(layout.bands), dtype=encoding.dtype, nodata=encoding.nodata,
                crs=grid.crs, transform=grid.transform, rpcs=grid.rpcs,
                tiled=True, blockysize=tile[0], blockxsize=tile[1], interleave="band",
                bigtiff="if_safer", photometric="rgb" if is_rgb else "minisblack", **options,
            )  # fmt: skip
            if grid.gcps:
                dataset.gcps = (list(grid.gcps), grid.gcp_crs or rasterio.crs.CRS())
            if any(color not in (ColorInterp.undefined, ColorInterp.gray) for color in colors):
                dataset.colorinterp = colors
            if (layout.scales != 1).any() or layout.offsets.any():
                dataset.scales, dataset.offsets = layout.scales.tolist(), layout.offsets.tolist()
            _set_tags(dataset, 0, dict(layout.tags))
            for index, band in enumerate(layout.bands, 1):
                _describe(dataset, index, band)

    def write(self, window: Window, encoded: Encoded) -> None:
        values, mask = encoded
        with self._guarded():
            # The mask first: making it reloads the TIFF's tags, which threads that are still
            # compressing values would then read after they were freed.
            if mask is not None:
                self._dataset.write_mask(mask, window=window.ranges)
            self._dataset.write(values, window=window.ranges)

    def finish(self) -> None:
        with self._guarded(), _unplaced():
            self._dataset.close()
            if self.first != self.path:
                self.convert()
            self._verify()
        for leftover in self.path.parent.glob("plain.tif*"):
            leftover.unlink()

    def convert(self) -> None:
        """Copy the plain file that was written first into the format asked for."""
        level = {"level": 1} if CODECS[self.compress] else {}
        predictor = {} if self.compress == "none" else {"predictor": "yes"}
        rasterio.shutil.copy(
            self.first, self.path, driver="COG", compress=self.compress,
            bigtiff="if_safer", overview_resampling="average", num_threads=self.threads,
            **level, **predictor,
        )  # fmt: skip

    def _verify(self) -> None:
        """GDAL reports no failure of its last, buffered write. So there must be room left over,
        and the end of the file must read back."""
        with self.path.open("ab", buffering=0) as stream:
            size = stream.tell()
            for _ in range(2):  # a write that only partly fits raises no error
                stream.write(bytes(1 << 16))
            stream.truncate(size)
        with rasterio.open(self.path) as dataset:
            corner = Window(dataset.height - 1, dataset.width - 1, 1, 1)
            dataset.read(dataset.count, window=corner.ranges, masked=True)

    def close(self) -> None:
        """Let go of the file, finished or not."""
        with suppress(RspcaError), self._guarded():
            self._dataset.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Turn GDAL's failures into one error. Those met while it flushes are only logged."""
        log, failures = logging.getLogger("rasterio"), _Failures()
        level = log.level
        log.setLevel(min(log.getEffectiveLevel(), logging.INFO))
        log.addHandler(failures)
        try:
            with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, COG_TMP_COMPRESSION="NONE"):
                yield
        except (RasterioError, CPLE_BaseError) as error:
            failures.seen.append(str(error.__cause__ or error))
        except OSError as error:
            failures.seen.append(str(error.strerror))
        finally:
            log.removeHandler(failures)
            log.setLevel(level)
        if failures.seen:
            cause = failures.seen[0].replace(str(self.first), self.name).rstrip(".")
            raise RspcaError(f"Cannot write {self.name}: {cause}. Check that the disk has room.")


def _unplaced() -> AbstractContextManager[None]:
    """Allow a file without georeferencing."""
    return warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)


class _Failures(logging.Handler):
    """Collects the GDAL errors that rasterio logs in the thread that made it."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[str] = []
        self._thread = logging.makeLogRecord({}).thread

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread and "signalled an error" in str(record.msg):
            self.seen.append(record.getMessage().partition("msg=")[2].strip("'\""))


def _describe(dataset: Any, index: int, band: Band) -> None:
    if band.described:
        dataset.set_band_description(index, band.shared_name or band.name)
    if band.unit:
        dataset.set_band_unit(index, band.unit)
    tags = dict(band.tags)
    if band.wavelength is not None:
        imagery = {"CENTRAL_WAVELENGTH_UM": f"{band.wavelength / 1000:.10g}"}
        spectral = {"wavelength": band.wavelength, "fwhm": band.fwhm}
        if not _says(tags, band.wavelength):
            stale = ("wavelength", "fwhm", "wavelength_unit", "wavelength_units")
            tags = {key: value for key, value in tags.items() if key.lower() not in stale}
            tags |= {key: f"{nm:.10g}" for key, nm in spectral.items() if nm is not None}
            tags["wavelength_units"] = "Nanometers"
        if band.fwhm is not None:
            imagery["FWHM_UM"] = f"{band.fwhm / 1000:.10g}"
            tags.setdefault(
                "fwhm", f"{band.fwhm * float(tags['wavelength']) / band.wavelength:.10g}"
            )
        dataset.update_tags(index, ns="IMAGERY", **imagery)
    _set_tags(dataset, index, tags)


def _says(tags: dict[str, str], wavelength: float) -> bool:
    """Whether the band's own tag gives this wavelength, in nm or µm, and so can stay as it is."""
    with suppress(KeyError, ValueError):
        return any(math.isclose(float(tags["wavelength"]) * unit, wavelength) for unit in (1, 1000))
    return False


def _set_tags(dataset: Any, index: int, tags: dict[str, str]) -> None:
    # rasterio takes tags as keywords, beside two of its own. GDAL ignores the case of keys.
    dataset.update_tags(
        index, **{key.upper() if key in ("bidx", "ns") else key: text for key, text in tags.items()}
    )
