import numpy as np
import pandas
import pytest
import rasterio
from numpy.testing import assert_allclose

from tests import oracles
from tests.running import refusal, summary
from tests.support import ROOT, read, write_scene


def cooling(frames=60, side=64):
    """A plate after an uneven flash, and where a defect reflects heat late and faintly."""
    y, x = np.mgrid[:side, :side]
    t = np.linspace(0.1, 3, frames)[:, None, None]
    defect = np.hypot(y - 40, x - 22) < 5
    heating = 10 * np.exp(-(np.hypot(y - 15, x - 45) ** 2) / 3000)
    noise = np.random.default_rng(0).normal(0, 0.02, (frames, side, side))
    return 20 + heating / np.sqrt(t) * (1 + 0.05 * defect * np.exp(-2 / t)) + noise, defect


def contrast(image, defect):
    return abs(image[defect].mean() - image[~defect].mean()) / image[~defect].std()


@pytest.mark.parametrize("variables", ["frames", "pixels"])
def test_both_forms_are_an_svd_and_show_a_buried_defect(variables, tmp_path):
    frames, defect = cooling()
    scene = write_scene(tmp_path / "in.tif", frames)
    summary(
        "sequence", scene, "-o", tmp_path / "out.tif", "--variables", variables, "--components", 3
    )
    unfolded = frames.reshape(len(frames), -1).T
    centred = unfolded - unfolded.mean(axis=int(variables == "pixels"), keepdims=True)
    left, singular, right = np.linalg.svd(centred, full_matrices=False)
    images = read(tmp_path / "out.tif")
    flat, curves = (
        images.reshape(3, -1),
        pandas.read_csv(tmp_path / "out.curves.csv").filter(like="PC").values.T,
    )
    assert_allclose(flat, oracles.up_to_sign(flat, (left * singular).T[:3]), atol=1e-4)
    assert_allclose(curves, oracles.up_to_sign(curves, right[:3]), atol=1e-7)
    assert max(contrast(frame, defect) for frame in frames) < 1.5
    assert max(contrast(image, defect) for image in images) > 4


def yearly_share(curves):
    """How much of the first curve is one cycle a year."""
    power = np.abs(np.fft.rfft(pandas.read_csv(curves)["PC1"])[1:]) ** 2
    return power[0] / power.sum()


def test_climate_gives_a_seasonal_curve(tmp_path):
    summary(
        "sequence",
        ROOT / "sample_scenes/climate_1999.nc",
        "--variable",
        "tas",
        "--variables",
        "pixels",
        "-o",
        tmp_path / "out.tif",
    )
    assert yearly_share(tmp_path / "out.curves.csv") > 0.9
    assert pandas.read_csv(tmp_path / "out.curves.csv")["time"][6].startswith("1999-07")


def test_modis_gives_a_seasonal_curve(scenes, tmp_path):
    summary(
        "sequence",
        scenes / "modis_ndvi_series",
        "--variables",
        "pixels",
        "-o",
        tmp_path / "out.tif",
    )
    curve = pandas.read_csv(tmp_path / "out.curves.csv", parse_dates=["time"]).set_index("time")[
        "PC1"
    ]
    dry, wet = (
        curve[curve.index.month.isin(months)] for months in ([6, 7, 8, 9], [11, 12, 1, 3, 4])
    )
    assert dry.min() > 0.1 and wet.max() < -0.1


def test_a_frame_of_another_size_is_named(tmp_path):
    files = [write_scene(tmp_path / f"t{n}.tif", np.ones((1, 8, 8 + n // 2))) for n in range(3)]
    assert "t2.tif" in refusal("sequence", *files, "-o", tmp_path / "out.tif")


def test_hundreds_of_files_are_opened_a_few_times_each(tmp_path, monkeypatch):
    frames = np.random.default_rng(0).integers(1, 4000, (130, 40, 50), np.uint16)
    files = [write_scene(tmp_path / f"t{n}.tif", frame[None]) for n, frame in enumerate(frames)]
    summary("sequence", write_scene(tmp_path / "all.tif", frames), "-o", tmp_path / "one.tif")

    opened, plain = [], rasterio.open
    monkeypatch.setattr(
        rasterio, "open", lambda path, *a, **k: opened.append(path) or plain(path, *a, **k)
    )
    monkeypatch.setattr("rspca.engine.scratch.SMALL", 0)
    monkeypatch.setattr("rspca.io.raster.handles._most_idle", lambda: 100)
    summary("sequence", *files, "-o", tmp_path / "many.tif", "--block-size", 16, "--workers", 1)
    assert opened.count(files[70]) <= 3  # not once for each of 12 blocks and 2 passes
    np.testing.assert_allclose(read(tmp_path / "many.tif"), read(tmp_path / "one.tif"), atol=0.01)
    assert not list(tmp_path.glob(".rspca-*"))
