"""What the speed benchmark times, by section of its table."""

from typing import NamedTuple


class Case(NamedTuple):
    """`command` runs in the work folder; IN is the scene, and outputs go to out/."""

    scene: str
    command: str
    # Peers of the PCA job, jobs of baselines.py ("io 2" reads twice), or another rspca command.
    against: tuple[str, ...] = ()
    before: str = ""  # run once, untimed, to make what `command` reads in kept/
    label: str = ""


PCA = "rspca pca IN -o out/a.tif --components 3 --compress none"
COMPOSITE = "rspca composite IN -o out/a.tif"
SCORES = "rspca pca IN -o kept/scores.tif --components 3"
ACCESSOR = (
    'python -c \'import rspca; rspca.write(rspca.open("IN").rspca.pca(components=3), "out/a.tif")\''
)
RIOXARRAY = (
    'python -c \'import rioxarray, rspca.xarray; cube = rioxarray.open_rasterio("IN", '
    'chunks={"band": -1, "y": 512, "x": -1}, masked=True, lock=False); '
    'rspca.write(cube.rspca.pca(components=3), "out/a.tif")\''
)
DERIVED = (
    'python -c \'import rioxarray, rspca.xarray; cube = rioxarray.open_rasterio("IN", '
    'chunks={"band": -1, "y": 1024, "x": 1024}, lock=False); '
    'rspca.write((cube // 2).rspca.pca(components=3), "out/a.tif")\''
)


def every_command(scene: str) -> list[Case]:
    return [
        Case(scene, PCA, ("numpy", "io 2")),
        Case(scene, COMPOSITE, ("io 2",)),
        Case(scene, f"{COMPOSITE} --no-clean --cog", ("io 2",)),
        Case(scene, "rspca clean IN -o out/a.tif", ("io 1",)),
        Case(scene, "rspca fill IN -o out/a.tif", ("io 1",)),
        Case(scene, "rspca destripe IN -o out/a.tif", ("io 2",)),
        Case(scene, "rspca denoise IN -o out/a.tif", ("io 2",)),
        Case(scene, "rspca reconstruct IN -o out/a.tif --no-clean", ("io 2",)),
        Case(scene, "rspca invert kept/scores.tif -o out/a.tif", ("io 1",), SCORES),
        Case(scene, "rspca colorspace IN -o out/a.tif --bands 1,2,3", ("io 2",)),
        Case(scene, "rspca sequence IN -o out/a.tif --components 3", ("io 2",)),
    ]


SECTIONS = {
    "Beside the peers": [
        Case("tile.tif", PCA, ("numpy", "sklearn", "otb", "floor")),
        Case("tile.tif", f"{COMPOSITE} --no-clean", ("numpy",)),
        Case("tile_impulses.tif", COMPOSITE, ("numpy",)),
        Case("tile_deflate.tif", PCA, ("numpy",)),
        Case("tile_lzw.tif", PCA, ("numpy",)),
        Case("aviris.tif", PCA, ("numpy", "floor")),
        Case("aviris.tif", "rspca pca IN -o out/a.tif --method mnf --components 20", ("mnf",)),
        Case(
            "aviris.tif",
            "rspca pca IN -o out/a.tif --method mnf --components 20 --noise differences",
            ("mnf",),
        ),
        Case("tile_impulses.tif", "rspca clean IN -o out/a.tif", ("median",)),
        Case("stripes.tif", "rspca fill IN -o out/a.tif", ("fillnodata",)),
        Case("aviris.tif", "rspca denoise IN -o out/a.tif", ("numpy",)),
        *(
            Case(scene, "rspca destripe IN -o out/a.tif", ("rspca clean IN -o out/a.tif",))
            for scene in ("tile.tif", "tile_detectors.tif")
        ),
    ],
    "Other jobs at full size": [
        Case("tile.tif", "rspca reconstruct IN -o out/a.tif --no-clean", ("io 2",)),
        Case("tile_impulses.tif", f"{COMPOSITE} --report out/a.html", (COMPOSITE,)),
        Case("tile.tif", f"{COMPOSITE} --colors bands --rgb 3,2,1", ("io 2",)),
        Case("tile.tif", "rspca composite IN -o out/a.png --no-clean", (COMPOSITE,)),
        Case("tile_noisy.tif", COMPOSITE, ("numpy",)),
        Case("tile.tif", "rspca denoise IN -o out/a.tif", ("io 2",)),
        Case("landsat", PCA, ("io 2",)),
        Case("landsat", COMPOSITE, ("io 2",)),
        Case("jpeg2000", COMPOSITE, ("io 1",)),
        Case("frames", "rspca sequence IN -o out/a.tif", ("io 2",)),
        Case("tile.tif", "rspca features IN --objects fields.gpkg -o out/a.gpkg", ("io 1",)),
        Case("tile.tif", "rspca rank fields.gpkg --scene IN -o out/a.gpkg", ("io 1",)),
        Case(
            "tile.tif",
            "rspca spectrum IN --at 460000 4150000 -o out/a.csv --model kept/a.tif",
            ("io 1",),
            "rspca composite IN -o kept/a.tif --no-clean",
        ),
    ],
    "NetCDF beside GeoTIFF": [
        Case(scene, PCA, (PCA.replace("IN", "IN.tif"),))
        for scene in ("band_last.nc", "band_last_deflate.nc")
    ],
    "Two dates": [
        Case("2000.tif", "rspca change IN 2003.tif -o out/a.tif", ("mad",)),
        Case("2000_gaps.tif", "rspca fill IN --reference 2003.tif -o out/a.tif", ("nspi",)),
    ],
    "A mosaic beside one file": [
        Case("400_tiles", command, (command.replace("IN", "tile.tif"),))
        for command in (COMPOSITE, PCA, "rspca mosaic IN -o out/a.tif")
    ],
    "Ten times the pixels": [
        Case(scene, command)
        for command in (PCA, COMPOSITE)
        for scene in ("tile_5060.tif", "tile_16000.tif")
    ],
    "Front ends": [
        Case("small.tif", "rspca --help"),
        Case("tile.tif", "rspca run pca.yaml --input IN", (PCA,)),
        Case("tile.tif", f"rio {PCA}", (PCA,)),
        Case("tile.tif", ACCESSOR, (PCA,), label="accessor on `rspca.open`"),
        Case("tile.tif", RIOXARRAY, (PCA,), label="accessor on a rioxarray cube"),
        Case("tile.tif", DERIVED, (PCA,), label="accessor after arithmetic on a rioxarray cube"),
        Case("tile_impulses.tif", f"{COMPOSITE} --scheduler ADDRESS", (COMPOSITE,)),
    ],
    "Other types and layouts": [
        case
        for scene in ("small.tif", "uint8.tif", "int16.tif", "float32.tif")
        for case in every_command(scene)
    ],
}
