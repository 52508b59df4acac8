import numpy as np
import pytest

from bitvgg import load_model
from bitvgg.training.detector.edge_filters import COLOURS, filter_bank, kernel_side
from bitvgg.training.detector.network import untrained_detector
from bitvgg.training.recipe import load_recipe
from bitvgg_golden import BitvggError, trace
from support.discs import RECIPE, write_discs
from support.scenes import run_json

EDGES = RECIPE.replace("[detector]", "[detector]\nedge_filters = true")


def with_edge_filters(**network):
    return load_recipe("detector").changed(network=network, detector={"edge_filters": True})


@pytest.mark.parametrize("stride", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("bits", [2, 3, 4, 8])
def test_an_even_ground_of_any_colour_gives_no_edge(stride, bits):
    top = 2 ** (bits - 1) - 1
    bank = filter_bank(kernel_side(stride), top).astype(int)
    assert not bank[len(COLOURS) :].sum(axis=(1, 2)).any()
    assert (abs(bank).max(axis=(1, 2, 3)) == top).all() and len(np.unique(bank, axis=0)) == 32


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_the_model_holds_the_very_filters(bits):
    recipe = with_edge_filters(weight_bits=[bits, *[2] * 9])
    first = untrained_detector(recipe, 1).layers[0]
    assert np.array_equal(first.weights, filter_bank(9, 2 ** (bits - 1) - 1))


@pytest.mark.parametrize("network", [{"weight_bits": 1}, {"groups": [[16], [64], [96, 96], [128] * 3]}])
def test_a_first_layer_that_cannot_hold_them_is_refused(network):
    with pytest.raises(BitvggError, match="32 channels and 2 or more weight_bits, for its edge_filters"):
        with_edge_filters(**network)


def test_training_and_fine_tuning_leave_them_and_a_faint_grid_shows_on_any_ground(tmp_path, capsys):
    (tmp_path / "net.toml").write_text(EDGES.replace("views = 400", "views = 32").replace("[[8]", "[[32]"))
    command = "train", "--data", write_discs(tmp_path / "photos", 10), "--net", tmp_path / "net.toml"
    trained = run_json(capsys, *command, "-o", tmp_path / "a")["model"]
    tuned = run_json(capsys, *command, "-o", tmp_path / "b", "--from", trained)["model"]
    before, after = load_model(trained), load_model(tuned)
    assert np.array_equal(before.layers[0].weights, after.layers[0].weights)
    assert not np.array_equal(before.layers[1].weights, after.layers[1].weights)

    pictures = np.empty((4, *before.input_shape), np.uint8)
    pictures[:] = np.reshape([(30, 60, 20), (230, 200, 240)] * 2, (4, 1, 1, 3))
    pictures[2:, :, ::7] += 6
    dark, light, *grids = next(iter(trace(before, pictures)))[:, 1:-1, 1:-1, len(COLOURS) :]
    assert np.array_equal(dark, light) and np.array_equal(*grids) and (grids[0] != dark).mean() > 0.05
