import geopandas
import numpy as np
import shapely
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from tests import oracles
from tests.running import summary
from tests.support import OLINDA, TRANSFORM, read, write_scene


def test_features_agree_with_numpy_and_scikit_learn(tmp_path):
    scene = write_scene(tmp_path / "in.tif", read(OLINDA))
    corners = [(top, left) for top in range(5, 300, 55) for left in range(20, 300, 45)]
    boxes = [
        shapely.box(*(TRANSFORM * (x, y + 12)), *(TRANSFORM * (x + 12, y))) for y, x in corners
    ]
    objects = geopandas.GeoDataFrame(geometry=[*boxes, shapely.box(0, 0, 120, 120)], crs=32618)
    objects.to_crs(4326).to_file(tmp_path / "objects.gpkg")
    summary(
        "features",
        scene,
        "--objects",
        tmp_path / "objects.gpkg",
        "-o",
        tmp_path / "out.gpkg",
        "--block-size",
        64,
        "--chips",
        tmp_path / "chips.tif",
        "--basis-images",
        tmp_path / "basis.tif",
    )

    table = geopandas.read_file(tmp_path / "out.gpkg")
    assert table["status"].tolist() == ["ok"] * len(boxes) + ["off the scene"]
    table = table[:-1]
    chips = np.array([read(OLINDA).mean(axis=0)[y : y + 12, x : x + 12] for y, x in corners])
    left, singular, right = np.linalg.svd(chips)
    assert_allclose(table.filter(regex=r"^sv"), singular[:, :5], rtol=1e-6)
    assert_allclose(
        table.filter(regex=r"^eig"), -np.sort(-abs(np.linalg.eigvals(chips)))[:, :5], rtol=1e-6
    )
    best = left[..., :3] * singular[:, None, :3] @ right[:, :3]
    errors = np.linalg.norm(chips - best, axis=(1, 2)) / np.linalg.norm(chips, axis=(1, 2))
    assert_allclose(table["rank_error"], errors, rtol=1e-6)
    assert_allclose(read(tmp_path / "chips.tif")[0, 60:72, 20:32], best[7], rtol=1e-5)

    theirs, ours = PCA(5, svd_solver="full"), table.filter(regex=r"^kl").to_numpy().T
    assert_allclose(
        ours, oracles.up_to_sign(ours, theirs.fit_transform(chips.reshape(-1, 144)).T), atol=1e-3
    )
    images = read(tmp_path / "basis.tif").reshape(5, -1)
    assert_allclose(images, oracles.up_to_sign(images, theirs.components_), atol=1e-5)
