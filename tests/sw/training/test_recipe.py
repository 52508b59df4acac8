import pytest

from bitvgg import BitvggError, load_model
from bitvgg.training.outline import outline
from bitvgg.training.recipe import Recipe, load_recipe, preset_paths


def written(tmp_path, text):
    (tmp_path / "net.toml").write_bytes(text.encode())
    return tmp_path / "net.toml"


@pytest.mark.parametrize("name", preset_paths())
def test_every_preset_loads_by_name_in_any_case(name):
    assert load_recipe(name.upper()) == load_recipe(preset_paths()[name]) != Recipe()


@pytest.mark.parametrize("name", ["cifar10", "cifar10-v2", "mnist", "svhn"])
def test_a_shipped_model_has_the_layers_of_its_recipe_and_of_vgg16(name):
    model, recipe = load_model(name), load_recipe(name)
    found = recipe.network
    assert outline(found, model.input_shape, len(model.class_names)).maps == model.maps
    assert [len(group) for group in found.groups] == [2, 2, 3, 3, 3] and len(found.dense) == 2
    assert recipe.dropout.kind == "cfar"


def test_a_file_saved_on_windows_and_typed_in_capitals_is_read(tmp_path):
    text = '\ufeff[Network]\r\ninput_size = 224\r\n\r\n[dropout]\r\nKind = "Median"\r\n'
    expected = Recipe().changed(network={"input_size": [224, 224]}, dropout={"kind": "median"})
    assert load_recipe(written(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[network]\nwidths = [1]", "network.widths: no such setting; choose from groups"),
        ("epochs = 3", "epochs: no such setting; choose from version, network"),
        ("[network]\nbits = 3", "network.bits: .*1, 2, 4 or 8"),
        ("[network]\nbits = [2, 2]", "2 entries for 15 hidden layers"),
        ("[network]\ngroups = [32, 64]", "network.groups: .*list"),
        ("[network]\ngroups = [[]]", "network.groups"),
        ("[dropout]\nkeep = 0", "dropout.keep"),
        ("[network]\ndense = [9]\n[dropout]\nfirst_layer = 15", "there are 14 hidden layers"),
        ("[training]\nweight_rate = nan", "training.weight_rate"),
        ("[training]\nepochs = 2.5", "training.epochs"),
        ("version = 2", "version: must be 1, not 2"),
        ('[network]\nInput_Size = "32"', 'input_size: must be a whole number .*, not the text "32"'),
        ("[network]\ninput_size = [32]", r"input_size: .*\[height, width\], not \[32\]"),
        ("[network]\ninput_size = true", "input_size: must be a whole number .*, not true"),
        ("[network]\nbits = [2, 3]", r"bits: must be 1, 2, 4 or 8, or a list, each .*, not \[2, 3\]"),
        ("[network]\ndense = 256", "dense: must be a list, each entry a whole number .*, not 256"),
        ("[training]\nepochs = true", r"epochs: must be a whole number \(at least 1\), not true"),
        ("[training]\nepochs = 1\nEpochs = 2", "training: epochs is given twice"),
        ("[network]\nepochs = 3", r"epochs belongs under \[training\]"),
        ('[dropout]\nkeep = "90%"', r'keep: must be a number \(above 0 and at most 1\), not the text "90%"'),
        ('[dropout]\nkind = "cfa"', 'kind: must be "cfar", .* or "none", not the text "cfa"'),
        ("dropout = 0.5", r"dropout: must be a table .* \[dropout\], not 0.5"),
        ("[augmentation]\nflip = 0.5", "flip: must be true or false, not 0.5"),
        ("[network]\nweight_bits = 9", r"weight_bits: must be a whole number \(at least 1 and at most 8"),
        ("[network]\nweight_bits = [8, 1]", "weight_bits has 2 entries for 16 layers"),
        ('[network]\nweight_bits = 4\nweights = "float"', "float weights have no weight_bits"),
        ("[network]\nstrides = [1, 2]", "strides has 2 entries for 5 groups"),
        ("[network]\nstrides = [true, true, true, true, true]", "strides: must be a whole number"),
        ('[network]\npools = "mean"', 'pools: must be "max", "global" or "none"'),
        ("[[stages]]\n[[stages]]\ntraining.epochs = 0", r"stages\[2\].training.epochs: must be .*, not 0"),
        ("[[stages]]\nnetwork.bits = 4", r"stages\[1\].network: no such setting; choose from dropout"),
        ("[[stages]]\ntraining.limit = 9", r"set limit under \[training\]"),
        ("[[stages]]\ndetector.views = 9", r"the recipe has no \[detector\]"),
        ("[detector]\n[[stages]]\ndetector.edge_filters = true", r"set edge_filters under \[detector\]"),
        ("[detector]\n[[stages]]\ndetector.view = 9", r"stages\[1\].detector.view: no such setting"),
        ("[stages]\nepochs = 1", r"stages: must be tables under the heading \[\[stages\]\]"),
        ("[training]\nepochs = 0\n[[stages]]", "training.epochs"),
        ("", "no settings"),
        ("[network", "not valid TOML"),
        pytest.param("#" * 70_000, "64 KiB", id="huge"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(BitvggError, match=f"net.toml.*{message}"):
        load_recipe(written(tmp_path, text))


def test_a_stage_overrides_a_detectors_settings():
    first, second = (stage.detector for stage in load_recipe("plate-finder-v2").by_stage())
    assert first.large_box_weight == 0
    assert second == first.model_copy(update={"large_bias": 2, "large_box_weight": 1.5})


def test_a_stage_takes_the_rest_from_the_top_and_an_override_reaches_every_stage(tmp_path):
    text = (
        "[training]\nepochs = 7\nseed = 3\n[[Stages]]\n[[Stages]]\nTraining.Epochs = 10\ndropout.keep = 0.5"
    )
    recipe, top = load_recipe(written(tmp_path, text)), Recipe().changed(training={"epochs": 7, "seed": 3})
    assert recipe.by_stage() == [top, top.changed(training={"epochs": 10}, dropout={"keep": 0.5})]
    changed = recipe.changed(training={"epochs": 2}).by_stage()
    assert [(stage.training.epochs, stage.dropout.keep) for stage in changed] == [(2, 0.9), (2, 0.5)]


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(BitvggError, match=r"neither a file nor a preset .*tiny"):
        load_recipe("vgg99")


def test_a_detector_without_the_later_settings_names_its_checkpoints_as_before():
    recipe, later = load_recipe("detector"), {"edge_filters": True, "hard_share": 0.5, "quarter_turns": True}
    assert set(recipe.stored()["detector"]) == {"views", "mosaic", "colour", "large_bias"}
    assert later.items() < recipe.changed(detector=later).stored()["detector"].items()
