"""Files that cannot be read, told by their first bytes, and what to do about each."""

from contextlib import suppress
from pathlib import Path

_WITH_GDAL = "Convert it with gdal_translate -sds FILE out.tif, using a GDAL that reads it"
_FETCH = "Download the file itself"
_KINDS = {
    b"\x0e\x03\x13\x01": ("is HDF4", f"{_WITH_GDAL}, such as conda-forge's libgdal-hdf4"),
    b"CDF\x05": ("is NetCDF in the CDF-5 format", "Convert it with nccopy -k nc4 FILE out.nc"),
    b"msid": ("is MrSID", _WITH_GDAL),
    b"e\x02\x01\x02": ("is ECW", _WITH_GDAL),
    b"MATLAB 5": ("is a MATLAB 5 file", "Save it again with -v7.3, and give --axes"),
    b"\x93NUMPY": (
        "is a NumPy file",
        'Convert it with xarray.DataArray(numpy.load(FILE), dims=("y", "x", "band"))'
        '.to_zarr("out.zarr"), naming the dimensions in their order',
    ),
    b"7z\xbc\xaf": ("is a 7-Zip archive", "Unpack it first"),
    b"Rar!": ("is a RAR archive", "Unpack it first"),
    b"BZh": ("is compressed with bzip2", "Unpack it first"),
    b"\x1f\x8b": ("is compressed with gzip", "Unpack it first"),
    b"version https://git-lfs": ("is a Git LFS pointer", _FETCH),
    b"<!doctype html": ("is a web page, perhaps one that asks you to log in", _FETCH),
    b"<html": ("is a web page, perhaps one that asks you to log in", _FETCH),
}


def refusal_of(file: Path, shown: str) -> str | None:
    """Why a file that failed to open is not read and what to do, if its format is known."""
    with suppress(OSError), file.open("rb") as stream:
        head = stream.read(64).lstrip().lower()
        for start, (what, advice) in _KINDS.items():
            if head.startswith(start.lower()):
                return f"{shown} {what}, which rspca does not read. {advice}."
    return None
