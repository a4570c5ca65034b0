"""Draw the manual's pictures of results from the example pipelines: python docs/pictures.py."""

from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas
import numpy as np
import pandas
import rasterio
from matplotlib.figure import Figure

import rspca

ROOT = Path(__file__).parents[1]


def image(values):
    """A file or (band, y, x) values as something to show: colour, or stretched grey."""
    if isinstance(values, Path):
        with rasterio.open(values) as dataset:
            values = dataset.read()
    values = np.asarray(values, float)
    if values.ndim == 3 and len(values) == 3:
        return values.transpose(1, 2, 0).clip(0, 255) / 255
    return values.squeeze().clip(*np.nanpercentile(values, [1, 99]))


def save(name, panels, width=9):
    """A row of titled panels; each is an image, or a function that draws on its axes."""
    figure = Figure((width, width / len(panels) + 0.3), layout="constrained")
    for axes, (title, panel) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        axes.set_title(title, fontsize=10)
        if callable(panel):
            panel(axes)
        else:
            axes.imshow(image(panel), cmap="gray")
            axes.set_axis_off()
    figure.savefig(ROOT / "docs/images" / f"{name}.jpg", dpi=100, pil_kwargs={"quality": 88})


def dates():
    before, after = (rspca.open(ROOT / f"sample_scenes/taizhou/{y}.tif") for y in (2000, 2003))
    model = before.rspca.fit()
    as_read, matched = (after.rspca.composite(model, normalize_to=to) for to in (None, before))
    earlier = before.rspca.composite(model)
    save("normalize", {"2000": earlier, "2003": as_read, "2003, normalised": matched})
    save("change", {"2000": earlier, "2003": matched, "Change": before.rspca.change(after)})
    y, x = np.indices(after.shape[1:])
    holes, own = (
        after.where(((y + x // 7) % 32 >= 8) & (np.hypot(y - 80, x - 90) >= 30)),
        after.rspca.fit(),
    )
    fills = {
        "Holes": holes,
        "Filled from the rim": holes.rspca.fill(max_gap=80),
        "With --reference": holes.rspca.fill(reference=before),
    }
    save("reference", {title: cube.rspca.composite(own).fillna(0) for title, cube in fills.items()})


def main(out):
    dates()
    for name in ("composite", "colors", "mnf", "colorspace", "sequence", "features", "rank"):
        rspca.run(ROOT / f"pipelines/{name}.yaml", output_dir=out / name)
    olinda, aviris = (
        rspca.open(ROOT / f"sample_scenes/{name}.tif") for name in ("olinda", "aviris")
    )
    save(
        "composite",
        {
            "Standard false colour": olinda.rspca.composite(rgb="nir,red,green"),
            "Plain PCA: components 1, 2, 3": olinda.rspca.composite(colors="pca"),
            "rspca": out / "composite/composite.tif",
        },
        10,
    )

    names = "joint", "groups", "decorrelation", "pca", "ycrcb"
    save("colors", {name: out / f"colors/{name}.tif" for name in names}, 11)
    clay, iron = (olinda.rspca.pca(bands=bands)[3] for bands in ("B1,B4,B5,B7", "B1,B3,B4,B5"))
    save(
        "minerals",
        {"Clay: −PC4 of B1, B4, B5, B7": -clay, "Iron: −PC4 of B1, B3, B4, B5": -iron},
        7,
    )

    scores = rspca.open(out / "mnf/components.tif")
    save(
        "mnf",
        {
            "MNF 1": scores[0],
            "MNF 20": scores[19],
            "Band 2": aviris[1],
            "Band 2 from 20 components": scores.rspca.invert()[1],
        },
    )

    folder, rgb = out / "colorspace", olinda[[2, 1, 0]]
    cubes = {
        "Original": rgb,
        "From one channel": rspca.open(folder / "from_one.tif"),
        "From two": rspca.open(folder / "from_two.tif"),
    }
    save("colorspace", {title: (cube - 25) * 2.2 for title, cube in cubes.items()})

    def curves(axes):
        table = pandas.read_csv(out / "sequence/curves.csv", index_col="frame")
        table.filter(like="PC").plot(ax=axes, xlabel="month of 1999", ylabel="loading")

    images = rspca.open(out / "sequence/components.tif")
    save("sequence", {"PC1": images[0], "PC2": images[1], "Curves": curves})

    def mapped(file, field):
        return lambda axes: (
            geopandas.read_file(file)
            .plot(field, ax=axes, legend=True, legend_kwds={"location": "bottom", "shrink": 0.7})
            .set_axis_off()
        )

    basis = rspca.open(out / "features/basis.tif")
    save(
        "features",
        {
            "Rank-3 chips": out / "features/chips.tif",
            "kl1": mapped(out / "features/plots.gpkg", "kl1"),
            "Basis image 2": basis[1],
        },
    )
    seams = {"Joined": False, "With --balance": True}
    scenes = {key: rspca.open(ROOT / "sample_scenes/seam", balance=on) for key, on in seams.items()}
    save("mosaic", {title: scene.rspca.composite() for title, scene in scenes.items()})
    counties = out / "rank/counties.gpkg"
    save("rank", {"pc1": mapped(counties, "pc1"), "rank": mapped(counties, "rank")}, 7)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
