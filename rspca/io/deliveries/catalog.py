"""Every kind of delivery. A file goes to the first reader that opens it."""

from rspca.io.deliveries import (
    airbus,
    aster,
    bandfiles,
    dlr,
    emit,
    hls,
    landsat,
    maxar,
    neon,
    pace,
    planet,
    prisma,
    sen2r,
    sentinel2,
    snap,
    theia,
)

READERS = (
    emit.READER,
    neon.READER,
    pace.READER,
    prisma.READER,
    dlr.READER,
    aster.READER,
    planet.READER,
    airbus.READER,
    maxar.READER,
    snap.READER,
    sen2r.READER,
    theia.READER,
    hls.READER,
    landsat.READER,
    sentinel2.READER,
    bandfiles.READER,  # band files of no known sensor, so it comes last
)
