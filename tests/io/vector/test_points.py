import pytest
from rasterio.crs import CRS

from rspca.errors import RspcaError
from rspca.io.vector.points import read_points
from rspca.sources.grid import Grid
from tests.support import TRANSFORM

GRID = Grid(100, 100, CRS.from_epsg(32618), TRANSFORM)
PLAIN = "name,x,y\nwell,500025.5,4199965\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeffName ; X ; Y\r\nwell;500025,5;4199965\r\n;;\r\n",
        "Field points\n\ny\tx\tname\n4.199965e6\t500025.5\twell\n",
        f"```\n{PLAIN}```\n",
        "name,lat,lon\nwell,37.94727,-74.99971\n",
    ],
)
def test_points_as_people_save_them(text, tmp_path):
    (file := tmp_path / "points.csv").write_text(text, encoding="utf-8", newline="")
    assert read_points(str(file), None, GRID)[["point", "row", "col"]].values.tolist() == [
        ["well", 3, 2]
    ]


@pytest.mark.parametrize(
    "row", ["Total,500025.5,4199965", "spring,,4199965", 'spring,"500,025.5",4199965']
)
def test_a_doubtful_row_is_refused_by_its_line(row, tmp_path):
    (file := tmp_path / "points.csv").write_text(PLAIN + row)
    with pytest.raises(RspcaError, match="line 3"):
        read_points(str(file), None, GRID)
