"""Locations: the paths, URLs and GDAL strings by which a user names a file.

These functions take a location apart into its folder, its name and the date in that name, and
strip passwords and tokens from it so that it can be shown.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote

# The user:password@ of a URL, and its ?query, where signed URLs keep their tokens.
_USER = re.compile(r"(?<=://)(?:[^\s/@:\"]*:(?!\d+/)[^\s@\"]*@)?(?:[^\s/\"]*@)?")
_QUERY = re.compile(
    r"""((?:://|/vsi)[^\s"?]*|(?=\?[\w%.-]+=))\?[^\s"\\<>]*?(?=[.,:;)'\]]*(?:[\s"\\<>]|$))"""
)
_REMOTE = re.compile(
    r"\b(?!file:|zip:|tar:)[a-z][\w+]+://(?<!\":\/\/)|/vsi(curl|s3|gs|az|adls|oss|swift)"
)
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)"
    r"(?:[T_ -]?(\d\d)([-:.]?)(\d\d)\6(\d\d))?(?!\d)"
)
_DAY_FIRST = re.compile(r"(?<![\d.])(\d\d)\.(\d\d)\.((?:19|20)\d\d)(?!\d)")
# MODIS, HLS and early Landsat names count the day of the year.
_DAY_OF_YEAR = re.compile(
    r"(?:\bA|_A|doy|^L[COTEM]\d{7}|\.T\d\d[A-Z]{3}\.)((?:19|20)\d\d)(\d{3})(?!\d)"
)


def redact(text: str) -> str:
    """`text` without the user names, passwords and query strings of any URL in it."""
    return _QUERY.sub(r"\1", _USER.sub("", text))


def is_remote(location: str) -> bool:
    """Whether reading `location` needs the network, as https://, s3:// and /vsicurl/ do."""
    return _REMOTE.search(location) is not None


def is_path(location: str) -> bool:
    """Whether this is a plain path, unlike a URL, /vsizip/... or NETCDF:file:variable."""
    return not re.match(r"/vsi|[A-Za-z][\w+]+:|<", location) or Path(location).exists()


def absolute(location: str) -> str:
    """A path as it holds in any working folder. A URL or a name for GDAL stays as it is."""
    return str(Path(location).absolute()) if is_path(location) else location


def file_name(location: str) -> str:
    """The last part of a path or URL."""
    name = re.split(r"[/\\]", redact(location).rstrip("/\\"))[-1]
    return unquote(name) if is_remote(location) else name


def folder_of(location: str) -> str:
    """Everything before the file's name, with the closing separator."""
    location = redact(location)
    return location[: max(location.rfind("/"), location.rfind("\\")) + 1]


def stem(location: str) -> str:
    """The file's name without its suffix: "scene" for scene.tif and for scene.tar.gz."""
    return re.sub(r"(\.tar)?\.(?=\d*[A-Za-z])\w{1,7}$", "", file_name(location))


def safe_name(text: str) -> str:
    """`text` with underscores in place of what some system forbids in a file name."""
    return re.sub(r"[^\w.-]+", "_", text).strip("._-")[:100] or "scene"


def local_file(location: str) -> Path | None:
    """The file on this machine that `location` is or lies in, such as its archive; else None."""
    if is_remote(location):
        return None
    if is_path(location):
        return Path(location)
    inner = re.sub(
        r"^((/vsi(zip|tar|gzip)/\{?)+|\w+://|GTIFF_DIR:(?:off:)?\d+:|\w+:)", "", location
    )
    path = Path(re.split(r'["}!]|(?<=..):', inner.lstrip('"{'))[0])
    return next((part for part in (path, *path.parents) if part.is_file()), None)


def natural_order(text: str) -> list[str | int]:
    """A sort key under which frame2 comes before frame10."""
    parts = re.split(r"(\d+)", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def in_name_order(names: Sequence[str]) -> list[str]:
    """The names sorted with their numbers compared by value: frame2, frame10; t0.25, t0.5.

    If two names would then be equal, as v1.1 and v1.10 are, points are not read as decimal points.
    """

    def by_value(name: str) -> tuple[str | Decimal, ...]:
        parts = re.split(r"((?<!\d\.)(?<!\d)\d+\.\d+(?!\.?\d)|\d+)", name.casefold())
        return tuple(Decimal(part) if index % 2 else part for index, part in enumerate(parts))

    distinct = len(set(map(by_value, names))) == len(names)
    return sorted(names, key=by_value if distinct else natural_order)


def time_in(text: str) -> str | None:
    """The first date in a name as ISO text, with the time of day if one follows it."""
    if match := _DAY_OF_YEAR.search(text):
        return (date(int(match[1]), 1, 1) + timedelta(int(match[2]) - 1)).isoformat()
    for match in _DATE.finditer(_DAY_FIRST.sub(r"\3-\2-\1", text)):
        try:
            day = date(int(match[1]), int(match[3]), int(match[4])).isoformat()
        except ValueError:
            continue
        try:
            return datetime.fromisoformat(f"{day}T{match[5]}:{match[7]}:{match[8]}").isoformat()
        except ValueError:
            return day
    return None
