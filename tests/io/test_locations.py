import pytest

from rspca.io.locations import in_name_order, is_remote, natural_order, redact, stem, time_in


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://me:p@ss@host/a.tif?sig=abc&x=1", "https://host/a.tif"),
        ("https://me:a/b@host/a.tif", "https://host/a.tif"),
        (
            "Cannot open /vsicurl/http://h:80/a.tif?token: gone.",
            "Cannot open /vsicurl/http://h:80/a.tif: gone.",
        ),
        ("/vsicurl?url=https%3A%2F%2Fme%3Apw%40h%2Fa.tif", "/vsicurl"),
        ('{"in": "s3://b/a.tif?X-Amz-Signature=1", "n": 2}', '{"in": "s3://b/a.tif", "n": 2}'),
        ("a.tif?sig=abc: bad header", "a.tif: bad header"),
        ("http://host:8000/a@2x.tif", "http://host:8000/a@2x.tif"),
        ('Did you mean "B4"? Ask me@example.org.', 'Did you mean "B4"? Ask me@example.org.'),
    ],
)
def test_redact_removes_only_secrets(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("LC08_L1TP_195025_20130707_20170503_01_T1", "2013-07-07"),
        ("LT52240631988227CUB02", "1988-08-14"),
        ("T48LWP_20210713T032051", "2021-07-13T03:20:51"),
        ("MOD13Q1.A2013257.h12v10", "2013-09-14"),
        ("ndvi_2014-02-18", "2014-02-18"),
        ("lst_03.02.2014", "2014-02-03"),
        ("frame_20139999", None),
    ],
)
def test_time_in_names(name, expected):
    assert time_in(name) == expected


def test_names_and_order():
    assert stem("https://h/a%20b.tif?sig=1.2") == "a b"
    assert stem("/d/scene.tar.gz") == "scene"
    assert sorted(["f10", "F2", "f1"], key=natural_order) == ["f1", "F2", "f10"]
    assert is_remote("/vsis3/b/a.tif") and not is_remote('HDF5:"a.h5"://grid/b')


@pytest.mark.parametrize(
    "names",
    [
        ["t_0s.tif", "t_0.25s.tif", "t_0.5s.tif", "t_1.25s.tif", "t_10s.tif"],
        ["plate1.1.tif", "plate1.2.tif", "plate1.10.tif", "plate2.1.tif"],
        ["v1.2.9_a.tif", "v1.2.10_a.tif", "v1.11.1_a.tif"],
    ],
)
def test_decimal_times_and_dotted_counts_are_both_in_order(names):
    assert in_name_order(names[::-1]) == names
