import numpy as np
import shapely
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg

from rspca.report.charts.canvas import svg_url
from rspca.report.charts.maps import impulse_map, region_map
from rspca.report.facts import Regions
from rspca.sources.grid import Window


def regions(shapes, ranks):
    return Regions(
        labels=np.arange(len(ranks)),
        scores=np.zeros((len(ranks), 3)),
        ranks=np.array(ranks, float),
        shapes=np.array(shapes, object),
    )


def test_regions_take_the_colour_of_their_rank_and_holes_stay_open():
    ring = shapely.Polygon(shapely.box(0, 0, 9, 9).exterior, [shapely.box(3, 3, 6, 6).exterior])
    pair = shapely.MultiPolygon([shapely.box(10, 0, 13, 3), shapely.box(10, 6, 13, 9)])
    figure = region_map(regions([None, ring, pair, shapely.Point(16, 4)], [np.nan, 1, 3, 2]))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255
    best, middle, worst = colormaps["viridis"]([1.0, 0.5, 0.0])
    expected = {(1, 1): best, (4.5, 4.5): 1, (11, 1): worst, (11, 8): worst, (16, 3.9): middle}
    for place, color in expected.items():
        x, y = figure.axes[0].transData.transform(place).astype(int)
        np.testing.assert_allclose(pixels[y, x], color, atol=0.03)


def test_the_three_leaders_are_named_at_their_places():
    shapes = [shapely.box(x, 0, x + 2, 2) for x in (0, 4, 8, 12)]
    notes = region_map(regions(shapes, [4, 2, 3, 1])).axes[0].texts
    named = [(note.get_text(), tuple(note.xy)) for note in notes]
    assert named == [("2. 1", (5, 1)), ("3. 2", (9, 1)), ("1. 3", (13, 1))]


def test_no_map_without_shapes():
    assert region_map(regions([None, shapely.Polygon()], [1, 2])) is None


def test_impulses_are_marked_at_the_centres_of_their_cells():
    density = np.zeros((4, 8), int)
    density[1, 6] = 3
    (marks,) = impulse_map(density, 10, Window(100, 200, 40, 80), None).axes[0].collections
    assert marks.get_offsets().tolist() == [[264.5, 114.5]]


def test_crowded_maps_stay_small():
    random = np.random.default_rng(0)
    shapes = shapely.buffer(shapely.points(random.uniform(0, 100, (5000, 2))), 0.6)
    assert len(svg_url(region_map(regions(shapes, np.arange(5000) + 1)))) < 1_000_000
    density = random.poisson(2, (256, 256))
    assert len(svg_url(impulse_map(density, 43, Window(0, 0, 10980, 10980), None))) < 300_000
