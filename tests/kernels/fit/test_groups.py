import pytest

from rspca.kernels.fit.groups import group_bands


@pytest.mark.parametrize(
    ("wavelengths", "groups"),
    [
        ([485, 560, 660, 835, 1650], ([3, 4], [1, 2], [0])),
        ([300, 400, 725], ([2], [1], [0])),
        ([650, 550, 470], ([0], [1], [2])),
        ([2200, 1600, 800], ([0], [1], [2])),
        ([None] * 6, ([3, 4, 5], [1, 2], [0])),
        ([None] * 9, ([6, 7, 8], [3, 4, 5], [0, 1, 2])),
    ],
)
def test_groups_by_wavelength_or_position(wavelengths, groups):
    found, rule, _ = group_bands(wavelengths, ["gray"] * len(wavelengths), range(len(wavelengths)))
    assert found == groups
    assert rule.startswith("Warning") == (wavelengths[0] is None)


def test_a_fourth_band_after_red_green_and_blue_is_infrared():
    found, *_ = group_bands([None] * 4, ["red", "green", "blue", "undefined"], range(4))
    assert found == ([3], [0, 1], [2])
