"""Open GDAL datasets: lent to one thread at a time, and kept for reuse in bounded numbers."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from rspca.errors import RspcaError
from rspca.io.archives import gdal_name
from rspca.io.locations import file_name, is_path, is_remote, local_file, redact
from rspca.io.raster.envi import rewrapped

_LOCAL = {
    "GTIFF_DIRECT_IO": "YES",
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",  # or GDAL leaves an index beside a .tar.gz input
    "GDAL_READDIR_LIMIT_ON_OPEN": "200",  # among more files, sidecars are looked up by name
}
PATIENCE = 15  # seconds without a byte from a server
TRIES = 3
_ALWAYS = {
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # or a truncated file is padded with grey
    # For local files too, since a VRT may refer to URLs.
    "GDAL_HTTP_CONNECTTIMEOUT": str(PATIENCE),
    "GDAL_HTTP_LOW_SPEED_TIME": str(PATIENCE),
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_MAX_RETRY": str(TRIES - 1),
    "GDAL_HTTP_RETRY_DELAY": "1",
}
# Failures to open a URL that are final, or that GDAL has tried again itself.
_SETTLED = re.compile("HTTP response code|not exist|No such file|connect|resolve", re.IGNORECASE)
_FAILURES = (RasterioError, CPLE_BaseError, UnicodeError)
FILTERING = threading.Lock()  # warning filters are shared by all threads

T = TypeVar("T")


class Unreadable(RspcaError):
    """A dataset opened, and then a read failed."""


def reading(remote: bool = False) -> AbstractContextManager[object]:
    """GDAL's settings for reading. Setting them costs as much as a small read, so whoever makes
    many enters this once, and it does nothing inside itself."""
    wanted = _ALWAYS | ({"GTIFF_DIRECT_IO": "NO"} if remote else _LOCAL)
    held = rasterio.env.getenv() if rasterio.env.hasenv() else {}
    fresh = {k: text for k, text in wanted.items() if held.get(k) != text and k not in os.environ}
    return rasterio.Env(**fresh) if fresh or not held else nullcontext()


class _Pool:
    """Idle datasets by owner. The owner that has waited longest loses its datasets first."""

    def __init__(self) -> None:
        self.idle: OrderedDict[object, list[DatasetReader]] = OrderedDict()
        self.count = 0
        self.lock = threading.RLock()  # garbage collection may call `drop` while it is held

    def take(self, owner: object) -> DatasetReader | None:
        with self.lock:
            if not self.idle.get(owner):
                return None
            self.count -= 1
            return self.idle[owner].pop()

    def keep(self, owner: object, dataset: DatasetReader, most: int) -> None:
        with self.lock:
            self.idle.setdefault(owner, []).append(dataset)
            self.idle.move_to_end(owner)
            self.count += 1
            while self.count > min(most, _most_idle()):
                self._close(self.idle.popitem(last=False)[1])

    def drop(self, owner: object) -> None:
        with self.lock:
            self._close(self.idle.pop(owner, []))

    def _close(self, datasets: list[DatasetReader]) -> None:
        self.count -= len(datasets)
        for dataset in datasets:
            dataset.close()


def _most_idle() -> int:
    # A dataset may hold sidecars open too, and the rest of the process needs files of its own.
    allowed = 512 if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
    return allowed // 4 if allowed > 0 else 256


_POOL = _Pool()


class Handles:
    """The datasets open on one location. They close when this goes, and are never pickled."""

    def __init__(
        self, location: str, stamp: tuple[int, int] | None = None, light: bool = False
    ) -> None:
        self.light = light  # whether a dataset holds no buffers for decoding, so that many may idle
        self.location, self.shown = location, redact(location)
        self.file = local_file(location)
        self.stamp = stamp or self._stamp()
        self.remote = is_remote(location)
        self.rewrapped = rewrapped(location)
        self._owner = object()
        weakref.finalize(self, _POOL.drop, self._owner)

    def __reduce__(self) -> tuple[type[Handles], tuple[object, ...]]:
        return Handles, (self.location, self.stamp, self.light)

    @contextmanager
    def borrow(self) -> Iterator[DatasetReader]:
        """A dataset for this thread alone. GDAL's failures inside become `RspcaError`."""
        if self._stamp() != self.stamp:
            raise RspcaError(
                f"{self.shown} has changed or gone since it was opened. Open it again."
            )
        with reading(self.remote):
            dataset = _POOL.take(self._owner) or self._open(TRIES if self.remote else 1)
            try:
                yield dataset
            except _FAILURES as error:
                dataset.close()
                raise Unreadable(
                    f"Cannot read {self.shown}: {self._reason(error)}. The file, or one that it "
                    "refers to, is truncated, damaged or out of reach; fetch it again."
                ) from None
            finally:
                if not dataset.closed:
                    _POOL.keep(self._owner, dataset, 2000 if self.light else 256)

    def attempt(self, read: Callable[[DatasetReader], T], tries: int) -> T:
        """`read(dataset)`, tried again if it fails. GDAL does not repeat a broken transfer."""
        for pause in range(tries - 1):
            with suppress(Unreadable), self.borrow() as dataset:
                return read(dataset)
            time.sleep(pause)
            self._forget()
        with self.borrow() as dataset:
            return read(dataset)

    def _forget(self) -> None:
        """GDAL caches the half of an answer that broke off, until an uncached dataset closes."""
        with suppress(RspcaError), rasterio.Env(CPL_VSIL_CURL_NON_CACHED="/vsi"):
            self._open(1).close()

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self.file.stat() if self.file else None
        except OSError:
            return None
        return (status.st_size, status.st_mtime_ns) if status else None

    def _open(self, tries: int) -> DatasetReader:
        # A Path is taken literally, where text would be parsed as a URL.
        target = Path(self.location) if is_path(self.location) else gdal_name(self.location)
        target = self.rewrapped.location if self.rewrapped else target
        try:
            with FILTERING, warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                return rasterio.open(target)
        except (*_FAILURES, ValueError) as error:
            if tries > 1 and not _SETTLED.search(self._reason(error)):
                self._forget()
                return self._open(tries - 1)
            advice = (
                "Check the address, the connection and your access. Download a delivery first."
                if self.remote
                else "Check that it is complete, readable, and in a format that GDAL reads."
            )
            raise RspcaError(
                f"Cannot open {self.shown} as a raster: {self._reason(error)}. {advice}"
            ) from None

    def _reason(self, error: BaseException) -> str:
        while error.__cause__ is not None:
            error = error.__cause__
        text, query = redact(str(error)), self.location.partition("?")[2]
        if "/" in query and (tail := query.rpartition("/")[2]):
            text = text.replace(f"{tail}:", f"{file_name(self.location)}:")  # libtiff's name for it
        return " ".join(text.split()).rstrip(".")


def files_behind(names: Iterable[str]) -> list[str]:
    """These files and, at any depth, those that the local VRTs among them refer to."""
    found = list(names)
    seen = set(map(os.path.realpath, found))
    for name in found:
        if name.lower().endswith(".vrt") and is_path(name):
            with suppress(RspcaError), Handles(name).borrow() as dataset:
                fresh = [file for file in dataset.files if os.path.realpath(file) not in seen]
                seen.update(map(os.path.realpath, fresh))
                found += fresh
    return found
