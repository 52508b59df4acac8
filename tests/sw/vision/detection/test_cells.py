import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from bitvgg import BitvggError, open_backend
from bitvgg.pictures.boxes import Box
from bitvgg.pictures.letterbox import GREY, letterboxed
from bitvgg.vision.detection.cells import MAX_OBJECTS, Head, by_cell, decode
from bitvgg.vision.detection.detector import Stopwatch
from bitvgg.vision.detection.single_pass import SinglePassDetector
from bitvgg_golden import SCORE_BITS, Conv, Model, Requantizer
from bitvgg_golden.model import identity_table

CLASSES = ("a", "b")


def cells_with(*entries):
    """An 8×10 grid. An entry is a row, a column and that cell's values."""
    cells = np.zeros((8, 10, 7))
    cells[..., 0] = -30
    for row, column, values in entries:
        cells[row, column] = values
    return cells


def decoded(cells, least=0.3):
    return decode(cells, 1, CLASSES, least, (100, 80), (100, 75))


def test_version_1_means_what_the_manual_says():
    assert by_cell(np.arange(16).reshape(1, 2, 8))[..., 0].tolist() == [[0, 2, 8, 10], [4, 6, 12, 14]]
    (found,) = decoded(cells_with((3, 4, [np.log(4), 1, -2, np.log(1 / 3), np.log(2 / 3), 0, np.log(3)])))
    # 20×40 pixels, about (45 + 20/4, 35 - 2 · 40/4), and cut at the picture's edge.
    assert found == ("b", Box(40, 0, 60, 35), 0.6)


def test_one_object_gets_one_box_and_its_neighbour_another():
    small = np.log(1 / 3)
    peak, echo, neighbour = (
        [sure, shift, 0, small, small, 9, 0] for sure, shift in ((3, 0), (2, -4), (1, 0))
    )
    found = decoded(cells_with((2, 2, peak), (2, 4, echo), (4, 2, neighbour)))
    assert [one.box for one in found] == [Box(15, 15, 35, 35), Box(15, 35, 35, 55)]


def test_a_higher_threshold_only_leaves_objects_out():
    cells = np.random.default_rng(0).normal(0, 1, (8, 10, 7)) - [0, 0, 0, 1, 1, 0, 0]
    every = decoded(cells, 0)
    assert len(every) > 5 and decoded(cells, 1) == []
    for place, one in enumerate(every, 1):
        assert decoded(cells, one.confidence) == every[:place]


def test_extreme_outputs_give_a_bounded_list_of_boxes_inside_the_picture():
    cells = np.random.default_rng(0).choice([-(2**31), 0, 2**31 - 1], (60, 60, 7)).astype(np.int32)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        found = decoded(cells, 0)
    assert 0 < len(found) <= MAX_OBJECTS
    assert all(0 < one.box.area == one.box.shared_area(Box(0, 0, 100, 75)) for one in found)


def bright_spot_model():
    """Its first cell in each 8×8 pixels finds an object of 24×24 where they are white."""
    multipliers, addends = np.zeros((2, 28), np.int64)
    multipliers[0], addends[::7], addends[5] = 1, -192 * 200, 9000
    layer = Conv(
        np.ones((28, 8, 8, 3), np.int8),
        Requantizer(multipliers, addends, 0 * addends),
        SCORE_BITS,
        0,
        stride=8,
    )
    return Head(CLASSES, 0.5).stored_in(Model((48, 64, 3), identity_table(3), 8, [layer], (), 0.001))


@pytest.mark.parametrize(("height", "width", "zoom"), [(48, 64, 1), (48, 24, 5), (32, 64, 16)])
def test_boxes_are_in_the_pictures_own_pixels(height, width, zoom):
    picture = np.zeros((height, width, 3), np.uint8)
    picture[16:24, 8:16] = 255
    detector = SinglePassDetector(open_backend("golden", bright_spot_model()))
    (found,) = detector.detect(picture.repeat(zoom, 0).repeat(zoom, 1), Stopwatch())
    assert (found.label, found.box) == ("a", tuple(np.multiply((0, 6, 22, 30), zoom)))


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 900, 3), (900, 1, 1), (481, 641, 3)])
def test_any_picture_is_letterboxed(shape):
    pixels = letterboxed(np.full(shape, 7, np.uint8), (48, 64, 3))
    assert set(np.unique(pixels)) <= {7, GREY} and (pixels[0, 0] == 7).all()


def test_shrinking_skips_no_pixel():
    stripes = np.zeros((384, 512, 3), np.uint8)
    stripes[:, ::8] = 240
    assert (letterboxed(stripes, (48, 64, 3)) == 30).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "has version 3; this bitvgg reads 1 and 2"),
        ({"classes": ["a"]}, "a map of 24 channels"),
        ({"classes": "ab"}, "list of names"),
        ({"threshold": "0.5"}, "from 0 to 1"),
    ],
)
def test_a_head_that_cannot_be_read_is_refused(change, cause):
    model = bright_spot_model()
    with pytest.raises(BitvggError, match=cause):
        Head.of(replace(model, preprocessing={"detector": model.preprocessing["detector"] | change}))


def test_decoding_loads_neither_opencv_nor_pytorch():
    check = "import sys, bitvgg.vision.detection.cells; assert not {'cv2', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
