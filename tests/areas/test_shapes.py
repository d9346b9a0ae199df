import pathlib
import re

import numpy as np
import pytest
import tomli
from matplotlib.path import Path

from ivt_stream.areas.shapes import place
from ivt_stream.config.areas import AreaSettings, as_tables
from ivt_stream.config.load import validate
from ivt_stream.errors import UserError
from ivt_stream.screen import Screen

SCREEN = Screen(500.0, 300.0, 2000, 1200)
BOX = {"name": "a", "shape": "rectangle", "x": 0.2, "y": 0.2, "width": 0.2, "height": 0.4}


def shapes(*areas, screen=SCREEN):
    return place(validate(AreaSettings, {"aois": areas}).aois, screen)


@pytest.mark.parametrize(
    "area",
    [
        BOX,
        {**BOX, "unit": "mm", "x": 100, "y": 60, "width": 100, "height": 120},
        {**BOX, "unit": "px", "x": 400, "y": 240, "width": 400, "height": 480},
        {**BOX, "unit": "pix", "x": -400, "y": 120, "width": 400, "height": 480},
        {**BOX, "unit": "px", "origin": "center", "x": -400, "y": 120, "width": 400, "height": 480},
        {**BOX, "unit": "height", "x": -1 / 3, "y": 0.1, "width": 1 / 3, "height": 0.4},
        {**BOX, "unit": "norm", "x": -0.4, "y": 0.2, "width": 0.4, "height": 0.8},
        # At this distance a degree is 10 mm long.
        {**BOX, "unit": "deg", "distance_mm": 572.958, "x": -10, "y": 3, "width": 10, "height": 12},
        {"Name": "a", "SHAPE": "Rectangle", "X": "0,2", "y": 0.2, "Width": 0.2, "height": "0.4"},
        {
            "name": "a",
            "shape": "polygon",
            "points": [[0.2, 0.2], [0.4, 0.2], [0.4, 0.6], [0.2, 0.6], [0.2, 0.2]],
        },
    ],
)
def test_one_rectangle_written_in_many_ways(area):
    placed = shapes(area)
    for point in [(100.1, 60.1), (199.9, 179.9), (150, 100)]:
        assert placed.containing(*point) == ("a",)
    for point in [(97, 100), (203, 100), (150, 57), (150, 183)]:
        assert placed.containing(*point) == ()
        assert placed.outside_mm("a", *point) == pytest.approx(3, abs=0.001)


def test_a_circle_in_fractions_is_round():
    placed = shapes({"name": "c", "shape": "circle", "x": 0.5, "y": 0.5, "radius": 0.1})
    for x_mm, y_mm in [(50, 0), (0, -50), (-30, 40)]:
        assert placed.containing(250 + 0.99 * x_mm, 150 + 0.99 * y_mm) == ("c",)
        assert placed.containing(250 + 1.01 * x_mm, 150 + 1.01 * y_mm) == ()


@pytest.mark.parametrize("seed", range(5))
def test_polygons_agree_with_matplotlib(seed):
    rng = np.random.default_rng(seed)
    corners, points = rng.uniform(0, 300, (9, 2)), rng.uniform(-20, 320, (400, 2))
    placed = shapes({"name": "p", "shape": "polygon", "unit": "mm", "points": corners.tolist()})
    inside = [bool(placed.containing(*point)) for point in points]
    assert inside == Path(corners).contains_points(points).tolist()


def test_the_middle_of_a_hollow_polygon_is_inside_it():
    points = [[0, 0], [90, 0], [90, 90], [70, 90], [70, 10], [10, 10], [10, 90], [0, 90]]
    (shape,) = shapes(
        {"name": "p", "shape": "polygon", "unit": "mm", "points": points}
    ).by_name.values()
    assert not shape.holds(*shape.centre) and shape.middle() == (80, 45)


def test_overlapping_areas_are_listed_in_their_order():
    assert shapes({**BOX, "name": "z"}, BOX).containing(150, 100) == ("z", "a")


def test_the_areas_in_the_docs_load_and_survive_a_round_trip():
    page = (pathlib.Path(__file__).parents[2] / "docs" / "areas.md").read_text(encoding="utf-8")
    areas = validate(AreaSettings, tomli.loads(re.search("```toml([^`]*)", page)[1])).aois
    assert place(areas, SCREEN).containing(250, 150) == ("cross",)
    assert validate(AreaSettings, {"aois": as_tables(areas)}).aois == areas


@pytest.mark.parametrize(
    ("areas", "screen", "reason"),
    [
        ([BOX], Screen(), "needs the screen's size; give --screen-mm"),
        ([{**BOX, "unit": "px"}], Screen(500.0, 300.0), "give --screen-px"),
        ([{**BOX, "unit": "deg"}], SCREEN, "needs the viewing distance; give distance_mm"),
        ([BOX, BOX], SCREEN, "two areas are named 'a'"),
        ([{**BOX, "x": 400}], SCREEN, 'add unit = "px"'),
        ([{**BOX, "radius": 0.1}], SCREEN, "takes exactly x, y, width, height"),
        ([{**BOX, "width": 0}], SCREEN, r"\[width\]: should be greater than 0"),
        ([{**BOX, "x": float("nan")}], SCREEN, r"\[x\]"),
        ([{**BOX, "colour": "red"}], SCREEN, "unknown key"),
        ([{"name": "p", "shape": "polygon", "points": [[0, 0], [1, 1]]}], SCREEN, "at least 3"),
        ([{**BOX, "name": str(n)} for n in range(2001)], SCREEN, "at most 2000"),
    ],
)
def test_bad_areas_are_refused_with_the_reason(areas, screen, reason):
    with pytest.raises(UserError, match=reason):
        shapes(*areas, screen=screen)
