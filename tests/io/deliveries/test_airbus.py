import numpy as np
import pytest
from numpy.testing import assert_allclose

from rspca.errors import RspcaError
from rspca.io.opening.scenes import open_scene
from tests.io.packing import centres, forms, unfit
from tests.io.reading import names, noise, physical, transform
from tests.support import write_scene


def write_product(folder, sets, values, processing, suffix="TIF", **profile):
    """Each set of bands in two tiles. Band n has the range 400 + 100 n ± 20, gain n and bias −n."""
    folder.mkdir(parents=True)
    files, first = "", 0
    for name, labels in sets.items():
        files += "<Data_Files>"
        for row, top in enumerate((0, 12), 1):
            tile, grid = f"IMG_{name}_R{row}C1.{suffix}", transform(top=4200000 - 10 * top)
            part = values[first : first + len(labels), top : top + 12]
            write_scene(folder / tile, part, transform=grid, **profile)
            files += (
                f'<Data_File tile_R="{row}" tile_C="1"><DATA_FILE_PATH href="{tile}"/></Data_File>'
            )
        channels = zip(("RED", "GREEN", "BLUE", "ALPHA"), labels, strict=False)
        order = "".join(f"<{c}_CHANNEL>{label}</{c}_CHANNEL>" for c, label in channels)
        display = (
            f"<Raster_Display><Band_Display_Order>{order}</Band_Display_Order></Raster_Display>"
        )
        files += f"{display * (len(sets) > 1)}</Data_Files>"
        first += len(labels)
    bands = "".join(
        f"<Band_Spectral_Range><BAND_ID>{label}</BAND_ID><MIN>{0.38 + n / 10}</MIN>"
        f"<MAX>{0.42 + n / 10}</MAX></Band_Spectral_Range><Band_Radiance><BAND_ID>{label}</BAND_ID>"
        f"<GAIN>{n}</GAIN><BIAS>-{n}</BIAS></Band_Radiance><Band_Reflectance><BAND_ID>{label}"
        "</BAND_ID><GAIN>10000</GAIN><BIAS>0</BIAS></Band_Reflectance>"
        for n, label in enumerate(sorted(label for each in sets.values() for label in each), 1)
    )
    special = "".join(
        f"<Special_Value><SPECIAL_VALUE_TEXT>{text}</SPECIAL_VALUE_TEXT>"
        f"<SPECIAL_VALUE_COUNT>{count}</SPECIAL_VALUE_COUNT></Special_Value>"
        for text, count in (("NODATA", 0), ("SATURATED", 4095))
    )
    (main := folder / "DIM_PHR1A_MS_201805011030001_ORT_1.XML").write_text(
        '<Dimap_Document><Metadata_Identification><METADATA_FORMAT version="2.0">DIMAP'
        "</METADATA_FORMAT></Metadata_Identification><Processing_Information><Product_Settings>"
        f"<SPECTRAL_PROCESSING>{folder.name}</SPECTRAL_PROCESSING></Product_Settings>"
        f"</Processing_Information><RADIOMETRIC_PROCESSING>{processing}"
        "</RADIOMETRIC_PROCESSING><Raster_Data><Data_Access><DATA_FILE_TILES>true"
        f"</DATA_FILE_TILES>{files}</Data_Access><Raster_Dimensions><NROWS>24</NROWS><NCOLS>30"
        f"</NCOLS><NBANDS>{len(values)}</NBANDS><Tile_Set><Regular_Tiling>"
        '<NTILES_SIZE nrows="12" ncols="30"/><NTILES_COUNT ntiles_R="2" ntiles_C="1"/>'
        "<OVERLAP_ROW>0</OVERLAP_ROW><OVERLAP_COL>0</OVERLAP_COL></Regular_Tiling></Tile_Set>"
        f"</Raster_Dimensions>{display * (len(sets) == 1)}{special}</Raster_Data>{bands}"
        "</Dimap_Document>"
    )
    return main


def test_pleiades_stores_red_first_and_its_tiles_become_one_scene(tmp_path):
    values, order = noise(4), tmp_path / "order"
    values[1, 3, 3], values[2, 15, 15] = 4095, 0
    main = write_product(order / "MS", {"MS": ["B2", "B1", "B0", "B3"]}, values, "BASIC")
    write_product(order / "P", {"P": ["P"]}, noise(1), "BASIC")
    (order / "VOL_PHR.XML").write_text("<a/>")
    gains = np.array([3, 2, 1, 4])
    expected = np.where(values, (values.T / gains - gains).T, np.nan)
    for inputs in forms(order, main, order / "VOL_PHR.XML"):
        scene = open_scene(inputs)
        assert names(scene.source) == ["Red", "Green", "Blue", "NIR"]
        assert (centres(scene), unfit(scene)) == ([700, 600, 500, 800], [[3, 3]])
        assert scene.grid.transform == transform()
        assert_allclose(physical(scene.source), expected)
    lower = open_scene([main.with_name("IMG_MS_R2C1.TIF")])
    assert_allclose(physical(lower.source), expected[:, 12:])
    main.with_name("IMG_MS_R2C1.TIF").unlink()
    with pytest.raises(RspcaError, match="IMG_MS_R2C1"):
        open_scene([main])


def test_pleiades_neo_has_two_sets_of_tiles(tmp_path):
    values, sets = noise(6), {"RGB": ["R", "G", "B"], "NED": ["NIR", "RE", "DB"]}
    lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    write_product(tmp_path / "MS-FS", sets, values, "REFLECTANCE", "JP2", **lossless)
    source = open_scene([tmp_path]).source
    assert names(source) == ["Red", "Green", "Blue", "NIR", "Red edge", "Deep blue"]
    assert_allclose(physical(source), values / 1e4)
    assert source.layout.storage == "costly"
