import pytest

from rspca.errors import RspcaError
from rspca.io.deliveries.sensors import find_sensor
from rspca.io.opening.selection import choose_bands, used_bands
from rspca.sources.source import Band

MSI = find_sensor("sentinel-2").bands


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (["4"], [3]),
        (["2-5"], [1, 2, 3, 4]),
        (["b8a", "b8", "B2"], [8, 7, 1]),
        (["B2,B3", "3"], [1, 2]),
        (["B8-B11"], [7, 8, 11]),
        (["NIR", "red", "swir2"], [7, 3, 12]),
        (["800-2500nm"], [7, 8, 11, 12]),
        (["0.8-2.5µm"], [7, 8, 11, 12]),
        (["400nm-0.49um"], [0, 1]),
        (["670 nm"], [3]),
    ],
)
def test_items_name_bands(items, expected):
    assert used_bands(MSI, items, "s") == expected


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("11", "position 11 is B10.*B11 or B10"),
        ("0", "Choose from 1 to 13"),
        ("B10", r"left out \(cirrus\)"),
        ("B13", 'no band "B13"'),
        ("100-200nm", "443 to 2190"),
        ("", "No band"),
    ],
)
def test_unclear_items_are_refused(item, message):
    with pytest.raises(RspcaError, match=message):
        used_bands(MSI, [item], "s")


def test_only_naming_brings_a_left_out_band_in():
    assert choose_bands(MSI, ["B10", "900-1700nm"], "s") == [10, 11]


def test_names_in_any_case_and_script():
    bands = [Band(name) for name in ("Ближний ИК", "Red Edge", "近红外", "x", "x")]
    assert used_bands(bands, ["近红外", "red_edge", "ближний ик"], "s") == [2, 1, 0]
    with pytest.raises(RspcaError, match="Give a position: 4, 5"):
        used_bands(bands, ["X"], "s")
