import geopandas
import numpy as np
import pandas
import rasterio
from numpy.testing import assert_allclose
from rasterio.features import geometry_mask
from sklearn.decomposition import PCA

import rspca
from tests import oracles
from tests.running import refusal, summary
from tests.support import ROOT

COUNTIES = ROOT / "sample_scenes" / "counties.gpkg"
CLIMATE = ROOT / "sample_scenes" / "climate_1999.nc"


def test_counties_are_rated_by_their_attributes():
    columns = ["BIR74", "SID74", "NWBIR74", "BIR79"]
    table = rspca.rank(COUNTIES, columns=columns)
    values, ours = table[columns].to_numpy(), table[["pc1", "pc2", "pc3"]].to_numpy().T
    expected = PCA(3).fit_transform(values / np.ptp(values, axis=0)).T
    assert_allclose(ours, oracles.up_to_sign(ours, expected), atol=1e-9)
    assert table.sort_values("rank")["NAME"].iloc[0] == "Mecklenburg"


def test_counties_are_rated_by_their_climate(tmp_path):
    summary(
        "rank",
        COUNTIES,
        "--scene",
        CLIMATE,
        "--variable",
        "tas",
        "-o",
        tmp_path / "out.gpkg",
        "--block-size",
        16,
    )
    table = geopandas.read_file(tmp_path / "out.gpkg").set_index("NAME")
    with rasterio.open(f"netcdf:{CLIMATE}:tas") as grids:
        outside = geometry_mask(table.to_crs(4326).geometry[["Wake"]], grids.shape, grids.transform)
        expected = grids.read(masked=True)[:, ~outside].mean(axis=1)
    assert_allclose(table.filter(like="mean_").loc["Wake"], expected, rtol=1e-5)
    assert (
        table["rank"].notna().all()
        and table["rank"]["Brunswick"] < 10 < 90 < table["rank"]["Avery"]
    )


def test_no_row_of_an_untidy_table_is_dropped(tmp_path):
    (tmp_path / "in.csv").write_text(
        "code;name;wheat;rain;flat\n007;=A1;1,5;10;4\n008;b;;20;4\n009;c;3,5;40;4\n010;d;2;25;4\n"
    )
    facts = summary("rank", tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    table = pandas.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert facts["columns"] == ["wheat", "rain"]
    assert table["rank"].tolist() == ["3", "", "1", "2"]
    assert table.loc[0, ["code", "name"]].tolist() == ["007", "'=A1"]
    assert all(word in " ".join(facts["notes"]) for word in ("name", "code", "flat", ": b."))
    assert 'line 2: "=A1"' in refusal(
        "rank", tmp_path / "in.csv", "-o", tmp_path / "no.csv", "--columns", "name,rain"
    )
