from rspca.io.vector.csvfile import read_csv


def test_a_row_of_dashes_is_no_row(tmp_path):
    (tmp_path / "t.csv").write_text("name,a,b\n,-,-\n----,---,---\nx,-1,-\n")
    table = read_csv(str(tmp_path / "t.csv"))
    assert (table.columns, table.lines) == ({"name": ["x"], "a": ["-1"], "b": ["-"]}, [4])
