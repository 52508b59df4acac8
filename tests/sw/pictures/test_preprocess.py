import numpy as np
import pytest

from bitvgg import BitvggError
from bitvgg.pictures.preprocess import prepare
from edge_comparison import compare

BATCH = np.random.default_rng(0).integers(1, 256, (3, 8, 6, 3), np.uint8)
FILTERS = {"median": 3, "edges": "amplified"}


def test_fitting_images_pass_unchanged():
    assert np.array_equal(prepare(BATCH, (8, 6, 3), {}), BATCH)
    assert np.array_equal(prepare(list(BATCH), (8, 6, 3), {}), BATCH)
    assert prepare([], (8, 6, 3), {}).shape == (0, 8, 6, 3)


@pytest.mark.parametrize("form", [list, np.array])
def test_border_is_black(form):
    padded = prepare(form(BATCH), (12, 10, 3), {"border": 2})
    assert np.array_equal(padded[:, 2:-2, 2:-2], BATCH) and np.count_nonzero(padded) == BATCH.size


def test_sizes_and_channels_are_converted():
    pictures = [np.full((50, 9), 70, np.uint8), np.full((1, 1, 3), (255, 0, 0), np.uint8)]
    assert prepare(pictures, (4, 5, 1), {}).reshape(2, -1).tolist() == [[70] * 20, [76] * 20]
    assert prepare(pictures, (4, 5, 3), {"channel_order": "bgr"})[:, 0, 0].tolist() == [[70] * 3, [0, 0, 255]]


def test_median_removes_a_speck_and_a_faint_step_is_amplified():
    picture = np.tile(np.array([100] * 4 + [105] * 4, np.uint8), (8, 1))
    picture[4, 1] = 255
    assert prepare([picture], (8, 8, 1), FILTERS)[0, ..., 0].tolist() == [[0, 0, 0, 20, 20, 0, 0, 0]] * 8
    assert not prepare([picture], (8, 8, 1), {"median": 3, "edges": "canny"}).any()


def test_steps_already_taken_are_not_repeated():
    filtered = prepare(BATCH, (8, 6, 3), FILTERS)
    steps = {**FILTERS, "border": 1, "background": "nothing"}
    assert np.array_equal(prepare(filtered, (10, 8, 3), steps, FILTERS), prepare(BATCH, (10, 8, 3), steps))
    with pytest.raises(BitvggError, match="were preprocessed with"):
        prepare(filtered, (8, 6, 3), {"median": 3}, already=FILTERS)


@pytest.mark.parametrize(
    "steps",
    [{"blur": 1}, {"median": 4}, {"median": 3.0}, {"edges": "sobel"}, {"border": 3}, {"border": True}],
)
def test_bad_steps_are_refused(steps):
    with pytest.raises(BitvggError, match=next(iter(steps))):
        prepare(BATCH, (8, 6, 3), steps)


def test_amplified_edges_find_more_of_a_transparent_plate_than_canny():
    found = {key: outline for key, (outline, _) in compare(scenes=6).items()}
    assert found["transparent plate", "amplified 3x3"] > found["transparent plate", "Canny"] + 10
    assert found["ordinary object", "Canny"] > 90
