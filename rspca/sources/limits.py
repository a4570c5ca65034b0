"""The largest input that is read. A header can claim any size, so it is checked first."""

from rspca.errors import RspcaError

MAX_BANDS = 4096
MAX_SIDE = 1_000_000
MAX_PIXELS = 20_000_000_000
MAX_FILES = 50_000
MAX_METADATA_BYTES = 64 * 2**20


def check_size(what: str, height: int, width: int, bands: int) -> None:
    if bands > MAX_BANDS:
        raise RspcaError(
            f"{what} has {bands} bands; the limit is {MAX_BANDS}. Split it, or keep fewer bands."
        )
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise RspcaError(
            f"{what} is {width}×{height} pixels; the limit is {MAX_SIDE:,} a side and "
            f"{MAX_PIXELS:,} in all. Use a part of it, or a coarser resolution."
        )
