"""Every kind of delivery. A file goes to the first reader that opens it."""

from rspca.io.deliveries import bandfiles, enmap, hls, landsat, sentinel2

READERS = (
    enmap.READER,
    hls.READER,
    landsat.READER,
    sentinel2.READER,
    bandfiles.READER,  # band files of no known sensor, so it comes last
)
