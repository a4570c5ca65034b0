import geopandas
import numpy as np
import pytest
import shapely

from rspca.pipeline.commands import COMMANDS
from rspca.pipeline.runner import apply_stages, run_scene, started
from rspca.pipeline.schema import build_pipeline
from rspca.report.charts.images import MISSING
from rspca.report.gather import previews
from tests.report.pages import Page, numbers, reported
from tests.support import AVIRIS, OLINDA, ROOT, TRANSFORM, read, write_scene

SAMPLES = ROOT / "sample_scenes"
WAVELENGTHS = (485, 560, 660, 835, 1650, 2220)
NAMES = ("<script>alert(1)</script>", "=1+1", "$x^$", "近赤外", 'a"&b', "B7")
IMPULSES = ((1, 20, 30), (4, 70, 15), (4, 50, 90))  # band, row, column


def boxes(path, *corners):
    """Polygons from (left, top, right, bottom) in pixels."""
    shapes = geopandas.GeoSeries([shapely.box(*one) for one in corners], crs="EPSG:32618")
    shapes.affine_transform(TRANSFORM.to_shapely()).to_file(path)
    return path


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    values = read(OLINDA)[:, :100, :120].astype("uint16")
    for number, place in enumerate(IMPULSES):
        values[place] = 900 - 100 * number
    path = tmp_path_factory.mktemp("private") / "noisy.tif"
    return write_scene(path, values, names=NAMES, wavelengths=WAVELENGTHS)


@pytest.fixture(scope="module")
def composite(noisy):
    return reported(noisy.parent, "composite", noisy, save_model=noisy.with_name("model.json"))


def test_composite_has_every_section_and_labelled_axes(composite):
    _, page = composite
    assert page.sections == [
        "composite", "model-channels", "errors", "impulses", "spectra", "bands", "settings",
    ]  # fmt: skip
    charts = page.charts
    assert {"Groups", "Loadings", "Explained variance", "Convergence"} <= charts.keys()
    assert {"wavelength (nm)", "RMS error (data units)", "full"} <= {*charts["Error per band"]}
    assert {"row (pixels)", "column (pixels)"} <= {*charts["Map of impulses"]}
    assert {"Composite", "Group PCA", "Plain PCA"} <= dict(page.images).keys()


def test_numbers_are_those_of_the_summary(composite):
    summary, page = composite
    table = page.table("name")
    for key, heading in {"rmse": "RMS error", "noise_ratio": "noise ratio"}.items():
        expected = [band[key] for band in summary["bands"]]
        assert numbers(table[heading]) == pytest.approx(expected, rel=1e-3)
    impulses = [band["impulses"] for band in summary["bands"]]
    assert numbers(table["impulses"]) == impulses
    eigenvalues = numbers(page.table("component")["eigenvalue"])
    assert eigenvalues == pytest.approx(summary["eigenvalues"], rel=1e-3)
    assert f"{sum(impulses)} impulses in" in page.text
    assert f"fitted on {summary['pixels_used']:,} pixels" in page.text
    assert f"hold {summary['variance_kept']:.2%} of the variance" in page.text
    assert f"took {summary['iterations']} iterations" in page.text


def test_picture_is_the_output(composite, noisy):
    assert np.abs(composite[1].picture("Composite") - read(noisy.with_name("out.tif"))).max() < 1.1


def test_crops_show_the_planted_impulses(composite):
    _, page = composite
    for number, (band, row, col) in enumerate(IMPULSES):
        assert f"{NAMES[band]}. Row {row}, column {col}: {900 - 100 * number}" in page.text
    before, after = page.picture("Before")[0], page.picture("After")[0]
    assert np.argwhere(before != after).tolist() == [[10, 10]]


def test_page_is_inert_private_and_self_contained(composite, noisy):
    _, page = composite
    assert page.table("name")["name"] == list(NAMES)
    assert "script" not in page.tags
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert noisy.parent.name not in page.source


@pytest.mark.parametrize("basis", ["linear", "laplacian", "quadratic", "full"])
def test_error_of_each_basis_is_what_reconstruct_measures(composite, noisy, basis):
    summary = run_scene(COMMANDS["reconstruct"].pipeline(noisy, {"basis": basis}))
    overall = np.sqrt(np.mean([band["rmse"] ** 2 for band in summary["bands"]]))
    table = composite[1].table("basis")
    shown = numbers(table["RMS error (data units)"])[table["basis"].index(basis)]
    assert shown == pytest.approx(overall, rel=1e-3)


def test_saved_model_leaves_out_what_was_not_fitted(composite, noisy, tmp_path):
    model = noisy.with_name("model.json")
    _, page = reported(tmp_path, "composite", noisy, model=model, no_clean=True)
    assert "A saved model was applied" in page.text
    assert "impulses" not in page.sections
    assert not {"Chart: Convergence", "Group PCA"} & dict(page.images).keys()
    np.testing.assert_allclose(page.picture("Composite"), read(tmp_path / "out.tif"), atol=1.1)


def test_large_scene_is_averaged_and_sampled_without_another_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(previews, "SIDE", 100)
    scene = write_scene(tmp_path / "big.tif", np.tile(read(OLINDA)[:4, :275, :275], (4, 4)))
    options = {"no_clean": True, "block_size": 256, "stretch": "0,100"}
    summary, page = reported(tmp_path, "composite", scene, **options)
    assert summary["passes"] == 2
    assert "estimated from a fixed sample" in page.text
    means = read(tmp_path / "out.tif").reshape(3, 100, 11, 100, 11).mean(axis=(2, 4))
    np.testing.assert_allclose(page.picture("Composite"), means, atol=1.5)


def test_thinned_picture_does_not_depend_on_blocks(noisy, tmp_path, monkeypatch):
    monkeypatch.setattr(previews, "SIDE", 17)
    monkeypatch.setattr(previews, "MOST_SAMPLES", 3000)
    first, second = (
        reported(tmp_path, "pca", noisy, components=1, block_size=size)[1].picture("PC1")
        for size in (16, 256)
    )
    assert first.shape == (3, 12, 15)
    np.testing.assert_allclose(first, second, atol=1.1)


def test_picture_covers_the_area_written(noisy, tmp_path):
    area = boxes(tmp_path / "area.gpkg", (10, 15, 60, 45))
    _, page = reported(tmp_path, "composite", noisy, aoi=area)
    np.testing.assert_allclose(page.picture("Composite"), read(tmp_path / "out.tif"), atol=1.1)
    assert "Row 20, column 30: 900" in page.text
    assert "Row 70" not in page.text


def test_hyperspectral_page_is_small(tmp_path):
    _, page = reported(tmp_path, "reconstruct", AVIRIS, no_clean=True)
    assert len(page.table("name")["mean absolute error"]) == 200
    assert len(page.source.encode()) < 3_000_000


def test_page_of_several_stages_on_pure_noise_is_small(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (6, 512, 512), "uint8")
    content = {
        "input": write_scene(tmp_path / "noise.tif", noise),
        "report": tmp_path / "report.html",
        "stages": ["group_pca", "refine", "composite", "pca"],
    }
    run_scene(build_pipeline(content))
    page = Page(content["report"].read_text("utf-8"))
    assert page.sections[:4] == ["composite", "components", "model-channels", "model-components"]
    assert len(page.source.encode()) < 3_000_000


def test_fill_shows_the_gap_before_and_not_after(tmp_path):
    values = read(OLINDA)[:, :60, :60]
    values[2, 30:32] = 0
    _, page = reported(tmp_path, "fill", write_scene(tmp_path / "gap.tif", values, nodata=0))
    assert page.sections == ["scene", "holes", "bands", "settings"]
    assert "filled 120 samples" in page.text
    before, after = ((page.picture(a).T.round() == MISSING).all(2).T for a in ("Before", "After"))
    assert np.array_equal(before, values[2] == 0)
    assert not after.any()
    assert "band 3. Row 30" in page.text


@pytest.mark.parametrize(
    ("command", "options", "sections", "chart"),
    [
        ("clean", {}, ["scene", "impulses", "spectra"], "Noise ratios"),
        ("pca", {"method": "mnf"}, ["components", "model-components", "noise"], "Signal and noise"),
        ("colorspace", {"keep": 1}, ["colorspace", "model-colorspace"], "Loadings"),
    ],
)
def test_only_sections_that_apply(noisy, tmp_path, command, options, sections, chart):
    _, page = reported(tmp_path, command, noisy, **options)
    assert page.sections == [*sections, "bands", "settings"]
    assert chart in page.charts


def test_spectrum_shows_its_point(noisy, tmp_path):
    _, page = reported(tmp_path, "spectrum", noisy, "s.png", at="500105,4199895", no_clean=True)
    (title,) = [title for title in page.charts if title.endswith("x 500105, y 4199895")]
    assert {"original", "rebuilt"} <= {*page.charts[title]}
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")


def test_sequence_has_curves_in_time(tmp_path):
    _, page = reported(tmp_path, "sequence", SAMPLES / "climate_1999.nc", variable="tas")
    assert "12 frames" in page.text
    assert "date (from 1999-01-31)" in page.charts["Curves of PC1, PC2, PC3"]


def test_features_show_basis_images(noisy, tmp_path):
    corners = [(x, 9, x + 8, 17) for x in (0, 20, 40, 60, 500)]
    objects = boxes(tmp_path / "objects.gpkg", *corners)
    _, page = reported(tmp_path, "features", noisy, "out.gpkg", objects=objects)
    assert "measured for 4 of 5 objects" in page.text
    assert page.picture("KL3").shape == (3, 8, 8)


def test_rank_has_a_map_and_names_its_leaders(tmp_path):
    summary, page = reported(tmp_path, "rank", SAMPLES / "counties.gpkg", "out.gpkg")
    assert page.sections == ["ranking", "settings"]
    assert page.table("region")["region"][:10] == summary["leaders"]
    assert summary["leaders"][0] in page.charts["Regions"]
    assert {"longitude (°)", f"1. {summary['leaders'][0]}"} <= {*page.charts["Map of ranks"]}


def test_rank_without_geometry_has_no_map(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("name,a,crs\n<i>low,1,1\nblank,2,\n$high$,5,4\nmiddle,3,3\n")
    _, page = reported(tmp_path, "rank", table, "out.csv")
    assert "Map of ranks" not in page.charts
    assert page.table("region")["region"] == ["$high$", "middle", "<i>low"]
    assert {"$high$", "<i>low"} <= {*page.charts["Regions"]}
    assert "3 of 4 regions" in page.text


def test_notes_lose_folders_and_secrets(noisy, tmp_path):
    options = {"report": tmp_path / "report.html", "components": 1}
    pipeline = COMMANDS["pca"].pipeline(noisy, options)
    with started(pipeline) as run:
        run.results.note(f"Read {noisy} and https://me:secret@example.org/a.tif?token=secret too.")
        apply_stages(run, pipeline)
        run.outputs.staging.commit()
    page = Page(options["report"].read_text("utf-8"))
    assert "Read noisy.tif and https://example.org/a.tif too." in page.text
