"""Any model as a PyTorch network, judged by the golden model."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from bitvgg.training.recipe import Dropout, Network
from bitvgg.training.restored.export import refitted
from bitvgg.training.restored.heads import with_first_output, with_new_scores
from bitvgg.training.restored.network import RestoredNetwork
from bitvgg_golden import SCORE_BITS, Dense, Output, Requantizer, predict, trace
from bitvgg_golden.maps import as_map
from support.classifiers import every_operator
from support.networks import graph_of, model_of, noise_for


def restored(model, images, dropout="none"):
    torch.manual_seed(0)
    network = RestoredNetwork(
        model, Network(), Dropout(kind=dropout, first_layer=None if dropout == "none" else 1)
    )
    network.start(torch.tensor(images))
    return network


@pytest.mark.parametrize("seed", range(4))
def test_every_operator_gives_the_golden_codes_and_is_exported_with_them(seed):
    model = every_operator(seed)
    images = noise_for(model, 16)
    network = restored(model, images).double()
    network.start(torch.tensor(images))
    _, *ours, logits = (codes.detach().movedim(1, -1).numpy() for codes in network.maps(torch.tensor(images)))
    *theirs, scores = trace(model, images)
    pooled_early = {model.sources(index)[0] - 1 for index in network.pools}
    for index, (found, wanted) in enumerate(zip(ours, theirs, strict=True)):
        assert index in pooled_early or np.array_equal(found, wanted.reshape(16, *as_map(wanted.shape[1:])))
    np.testing.assert_allclose(logits[:, 0, 0], scores * model.score_scale, atol=model.score_scale)
    exported = refitted(network)
    assert exported.differing == 0 and all(map(np.array_equal, trace(exported.model, images), theirs))


@pytest.mark.parametrize("dropout", ["none", "cfar", "dropconnect"])
def test_gradients_reach_every_weight_and_the_integer_kernels_give_those_of_floats(dropout):
    model = every_operator()
    pixels, gradients = torch.tensor(noise_for(model, 64)), []
    network = restored(model, pixels.numpy(), dropout).train()
    for kernels in (torch.enable_grad, network.integer_kernels):
        torch.manual_seed(0)
        with kernels():
            loss = network(pixels).log_softmax(1)[:, 0].sum()
        gradients.append(torch.autograd.grad(loss, network.weights))
    for floats, integers in zip(*gradients, strict=True):
        assert torch.cosine_similarity(floats.flatten(), integers.flatten(), 0) > 0.95


def test_sums_beyond_the_fitters_reach_are_exported_where_their_codes_no_longer_change():
    weights = np.random.default_rng(0).integers(-127, 128, (4, 3000), dtype=np.int8)
    terms = Requantizer(*np.repeat([[1], [2**21], [14]], 4, axis=1))
    model = model_of((1, 1, 3000), Dense(weights, terms, 8))
    assert model.layers[0].reach(model.maps[0])[1].max() > 2**24
    images = np.concatenate([noise_for(model, 8), (weights[:, None, None] > 0) * np.uint8(255)])
    assert (
        np.abs(
            predict(refitted(restored(model, images)).model, images).astype(int) - predict(model, images)
        ).max()
        <= 1
    )


def test_a_constant_ahead_of_a_lone_logit_learns_nothing():
    model = every_operator()
    model = replace(model, outputs=[Output(len(model.layers), first_channel=1)])
    network = restored(model, images := noise_for(model, 8)).train()
    network(torch.tensor(images)).log_softmax(1)[:, 0].sum().backward()
    last = network.layers[-1]
    assert [bool(one.grad[0].any()) for one in last.parameters()] == [False] * 3
    assert all(one.grad[1].any() for one in last.parameters())


def test_other_outputs_go_with_the_layers_that_only_they_need():
    graph = graph_of(4, 4, 3)
    first = graph.conv(0, 4, 8)
    graph.conv(first, 4, 8, (1, 1))
    graph.dense(first, 3, 8)
    model = graph.model()
    kept = with_first_output(model)
    assert kept.layer_names == ["conv1", "fc1"]
    assert np.array_equal(predict(kept, graph.images), predict(model, graph.images)[0])


def test_new_scores_take_the_place_of_a_convolution_and_its_pool():
    graph = graph_of(6, 6, 3)
    graph.average_pool(graph.conv(graph.conv(0, 5, 2), 3, 8, (1, 1), weight_bits=4), (4, 4), 8)
    model = with_new_scores(graph.model(), 2, ("a", "b"), seed=0)
    assert (model.layer_names, model.maps[-1]) == (["conv1", "avgpool1", "fc1"], ((2,), SCORE_BITS))
    codes, means, _ = trace(model, graph.images)
    np.testing.assert_allclose(means[:, 0, 0], codes.mean((1, 2)) * 85, atol=0.51)
