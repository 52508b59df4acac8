import numpy as np
import pytest
import torch

from bitvgg import BitvggError
from bitvgg.lowering.fitting import integer_map
from bitvgg.training.export import export
from bitvgg.training.outline import outline
from bitvgg.training.recipe import Dropout, Network, Recipe
from bitvgg.training.restored.network import RestoredNetwork
from bitvgg.training.restored.old_checkpoints import upgraded
from bitvgg.training.trainer import Trainer
from bitvgg_golden import Pool, predict, trace
from bitvgg_golden.weights import weight_bits, weighted_reach
from support.data_sets import patterns

PICTURES = patterns(60, side=11, classes=3)  # An odd side, so that pooling drops a row and a column.


def recipe_with(**network):
    layers = {"groups": [[5, 7], [6]], "dense": [9], **network}
    return Recipe().changed(network=layers, training={"epochs": 1, "batch_size": 20, "precision": "float32"})


def awkward_network(**settings):
    """Briefly trained, then given a negative and a zero scale in every layer."""
    trainer = Trainer(recipe_with(**settings), PICTURES)
    trainer.run_epoch()
    with torch.no_grad():
        for layer in trainer.network.layers:
            layer.normalizer.scale[0] *= -1
            layer.normalizer.scale[1] = 0
    return trainer.network.eval()


def exported(network):
    return export(network, PICTURES)


@torch.no_grad()
def float64_outputs(network):
    outputs = [network.double().centred(torch.tensor(PICTURES.images))]
    for layer in network.layers:
        outputs.append(layer(outputs[-1]))
    return [output.movedim(1, -1).numpy() for output in outputs[1:]]


@pytest.mark.parametrize("normalization", ["batch", "whiten", "adaptive", "none"])
@pytest.mark.parametrize("bits", [1, 2, 4, 8, [8, 1, 4, 2]])
def test_the_golden_model_computes_every_layer_as_pytorch_does(normalization, bits):
    network = awkward_network(normalization=normalization, bits=bits)
    model = exported(network).model
    conv1, _, pool1, _, pool2, fc1, scores = trace(model, PICTURES.images)
    *hidden, logits = float64_outputs(network)
    for codes, expected in zip((conv1, pool1, pool2, fc1), hidden, strict=True):
        np.testing.assert_array_equal(codes, expected)
        assert len(np.unique(codes)) > 1
    np.testing.assert_allclose(scores * model.score_scale, logits, atol=model.score_scale)
    assert all(
        layer.minimum[:2].tolist() == [True, False] for layer in model.layers if isinstance(layer, Pool)
    )


@pytest.mark.parametrize("bits", [1, 2, 8])
def test_the_count_of_differing_codes_holds_for_every_reachable_accumulator(bits):
    network = awkward_network(groups=[], dense=[40], bits=bits)
    folded = exported(network)
    dense, norm = folded.model.layers[0], network.layers[0].normalizer.double().requires_grad_(False)
    slope = norm.gain * norm.scale / (norm.variance + 1e-5).sqrt()
    intercept = norm.gain * norm.shift + norm.offset - slope * norm.mean
    low, high = weighted_reach(dense.weights, 2**8 - 1)
    accumulators = low[:, None] + np.arange((high - low)[0] + 1)
    centred_sums = accumulators - 128 * dense.weights.sum(axis=1, keepdims=True)
    wanted = np.floor(centred_sums * slope.numpy()[:, None] + intercept.numpy()[:, None]).clip(0, 2**bits - 1)
    differing = (integer_map(dense.requantizer, 2**bits - 1)(accumulators) != wanted).sum()
    assert (folded.reachable, folded.differing) == (accumulators.size, differing)
    assert bits > 2 or differing == 0


def structure(model):
    for index, layer in enumerate(model.layers):
        width = weight_bits(layer.weights) if layer.weight_count else None
        yield layer.kind, model.sources(index), model.maps[index + 1], getattr(layer, "window", None), width


RESIDUAL = {"groups": [[6, 6], [8, 8, 8]], "shortcuts": True, "strides": [1, 2], "pools": ["max", "global"]}
FORMS = [
    *({"bits": bits} for bits in (1, 2, 4)),
    *({**RESIDUAL, "bits": bits} for bits in (1, 2, 4, 8)),
    {"weight_bits": [8, 2, 3, 1, 4], "strides": [2, 1], "pools": "none"},
]


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_the_export_has_the_layers_of_the_outline_and_the_scores_of_pytorch(form):
    network = awkward_network(**form)
    model, planned = exported(network).model, outline(recipe_with(**form).network, network.input_shape, 3)
    assert list(structure(model)) == list(structure(planned))
    assert ("add3" in model.layer_names) == ("shortcuts" in form)
    logits = predict(model, PICTURES.images) * model.score_scale
    np.testing.assert_allclose(float64_outputs(network)[-1], logits, atol=model.score_scale)


def test_float_weights_are_refused():
    with pytest.raises(BitvggError, match="float weights"):
        exported(awkward_network(weights="float"))


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_fine_tuning_starts_from_the_same_function(form):
    model = exported(awkward_network(**form)).model
    network = RestoredNetwork(model, Network(), Dropout()).double()
    network.start(pixels := torch.tensor(PICTURES.images))
    scores, again = predict(model, PICTURES.images), exported(network).model
    np.testing.assert_allclose(network(pixels).detach(), scores * model.score_scale, atol=model.score_scale)
    assert list(structure(again)) == list(structure(model))
    assert all(map(np.array_equal, *(trace(one, PICTURES.images)[:-1] for one in (again, model))))


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_a_state_saved_while_fine_tuning_as_a_recipes_network_goes_on_as_the_same_function(form):
    old = awkward_network(**form)
    model = exported(old).model
    network = RestoredNetwork(model, Network(), Dropout())
    network.load_state_dict(upgraded(network, old.state_dict()))
    ours, theirs = (
        predict(one, PICTURES.images) * one.score_scale for one in (exported(network).model, model)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
