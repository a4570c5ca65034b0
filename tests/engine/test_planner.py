import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rspca.engine.cost import Cost
from rspca.engine.planner import plan_blocks
from rspca.errors import RspcaError
from rspca.settings.options import Computing
from rspca.sources.grid import Grid
from rspca.sources.source import Band, Layout


def layout(side, bands, tile, storage):
    names = tuple(Band(str(number)) for number in range(bands))
    return Layout(
        grid=Grid(side, side), bands=names, dtype=np.dtype("uint16"), tile=tile, storage=storage
    )


@given(
    st.integers(1, 40_000),
    st.sampled_from([1, 4, 13, 224]),
    st.sampled_from([(1, 1), (1, 7001), (256, 256), (512, 512), (48, 80)]),
    st.sampled_from(["plain", "compressed"]),
    st.sampled_from([0, 1, 5, 114]),
)
def test_a_plan_fills_whole_tiles_in_the_memory_given_or_asked_for(
    side, bands, tile, storage, halo
):
    given = layout(side, bands, tile, storage), Cost(("Fitting",), True, halo, result=12)
    megabytes = 400
    try:
        plan = plan_blocks(*given, Computing(memory="400MB"), 4)
    except RspcaError as error:
        megabytes = int(re.search(r"needs (\d+) MB", str(error))[1])
        plan = plan_blocks(*given, Computing(memory=f"{megabytes}MB"), 4)
    assert plan.peak_bytes <= megabytes * 10**6
    for block, written in zip((plan.rows, plan.columns), plan.tile, strict=True):
        assert written % 16 == 0 and (block >= side or block % written == 0)


def test_blocks_follow_the_way_a_file_is_stored():
    def block(bands, tile):
        plan = plan_blocks(layout(1500, bands, tile, "plain"), Cost(result=12), Computing(), 2)
        return plan.rows, plan.columns

    assert block(10, (512, 512)) == (512, 512)
    rows, columns = block(224, (1, 1))
    assert rows <= 64 and columns >= 1500
