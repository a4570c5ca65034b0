import json
import subprocess
import sys
import weakref
from datetime import date

import geopandas
import numpy as np
import pandas
import pyogrio
import pytest
from shapely import Point

from rspca.io.vector.writing import write_table
from tests.support import OLINDA


def test_every_kind_of_column_keeps_its_values_and_its_gaps(tmp_path):
    moment = pandas.Timestamp("2020-05-06 07:08:09.123")
    columns = {
        "small": np.array([1, 255], "uint8"),
        "large": pandas.array([2**40, None], "Int64"),
        "single": np.array([0.5, np.nan], "float32"),
        "flag": [True, False],
        "maybe": pandas.array([True, None], "boolean"),
        "text": ["São 北", None],
        "kind": pandas.Categorical(["a", None]),
        "nothing": [None, None],
        "moment": [moment, pandas.NaT],
        "zoned": [moment.tz_localize("Etc/GMT-2"), pandas.NaT],
        "day": [date(2020, 5, 6), None],
        "blob": [b"\0\1", None],
        "list": [np.array([1, 2]), None],
    }
    frame = geopandas.GeoDataFrame(columns, geometry=[Point(1, 2), None], crs=32633)
    write_table(tmp_path / "t.gpkg", "t.gpkg", [frame])
    read = geopandas.read_file(tmp_path / "t.gpkg")
    first, second = read.iloc[0], read.iloc[1]
    for name in frame.columns.drop(["nothing", "day", "list"]):
        assert first[name] == frame[name][0], name
    assert (str(first["day"])[:10], json.loads(first["list"])) == ("2020-05-06", [1, 2])
    assert second.dropna().to_dict() == {"small": 255, "flag": False}
    info = pyogrio.read_info(tmp_path / "t.gpkg")
    kinds = dict(zip(info["fields"], info["dtypes"], strict=True))
    assert [kinds[name] for name in ("large", "single", "maybe")] == ["int64", "float32", "bool"]


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".parquet"])
def test_frames_are_written_as_they_come(tmp_path, suffix):
    made, most_alive = [], 0

    def frames():
        nonlocal most_alive
        for number in range(8):
            frame = geopandas.GeoDataFrame({"n": [number]}, geometry=[Point(number, 0)], crs=4326)
            made.append(weakref.ref(frame))
            most_alive = max(most_alive, sum(one() is not None for one in made))
            assert number < 2 or path.exists()
            yield frame

    path = tmp_path / f"t{suffix}"
    write_table(path, path.name, frames())
    read = geopandas.read_parquet(path) if suffix == ".parquet" else geopandas.read_file(path)
    assert list(read["n"]) == list(read.geometry.x) == list(range(8))
    assert most_alive <= 3


def test_only_geoparquet_needs_pyarrow(tmp_path):
    script = "import sys; sys.modules['pyarrow'] = None; import rspca.frontends.cli as c; c.main()"

    def spectrum(name):
        command = ["spectrum", OLINDA, "--at", "289500", "9120000", "--no-clean", "-o", name]
        return subprocess.run(
            [sys.executable, "-c", script, *command], cwd=tmp_path, capture_output=True, text=True
        )

    refused = spectrum("out.parquet")
    assert (refused.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "[parquet]" in refused.stderr
    assert spectrum("out.gpkg").returncode == 0
    assert len(geopandas.read_file(tmp_path / "out.gpkg")) == 6


def test_a_column_that_is_a_strided_view_is_written(tmp_path):
    numbers = np.arange(8.0).reshape(4, 2)
    write_table(
        tmp_path / "a.gpkg", "a.gpkg", [pandas.DataFrame(numbers, columns=["x", "y"], copy=False)]
    )
    assert geopandas.read_file(tmp_path / "a.gpkg")["y"].tolist() == [1, 3, 5, 7]
