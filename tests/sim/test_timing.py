"""The cycle model against the RTL's counter, and the shipped models' cycles against their record."""

import numpy as np
import pytest

from bitvgg import load_model, make_vectors, open_backend
from bitvgg.compiler.estimate import estimate
from bitvgg.samples import sample_images
from bitvgg.validation.comparison import validate
from bitvgg_golden import Concat, DepthToSpace, Reshape, Slice, Upsample
from bitvgg_sim.stimulus.architectures import random_model
from bitvgg_sim.stimulus.random_graphs import random_graph
from support.networks import POOL, conv, fc, graph_of, noise_for, small_model

# Lower one when the design gets faster. A model that is not listed here has no ceiling.
MOST_CYCLES = {
    ("cifar10", "full"): 9_550,
    ("cifar10", "compact"): 38_157,
    ("cifar10-v2", "full"): 9_991,
    ("cifar10-v2", "compact"): 45_696,
    ("mnist", "full"): 4_200,
    ("svhn", "full"): 4_577,
    ("plates", "full"): 146_651,
    ("plate-finder", "full"): 250_235,
    ("plate-finder-v2", "full"): 493_097,
}

NETWORKS = {
    "one small layer": ((1, 1, 4), [fc(2)]),
    "every kind": (
        (7, 9, 3),
        [conv(5, 8), conv(13, 4, padding=0), POOL, conv(40, 1, 1, 0), fc(33, 8), fc(7)],
    ),
    "pools alone": ((21, 18, 5), [POOL, POOL, fc(3)]),
    "fused patches": ((150, 131, 3), [conv(4), conv(8), POOL, conv(8), POOL, POOL, POOL, fc(4)]),
    "wide results to DDR": ((96, 96, 1), [conv(32, 8), conv(4, 2, 1, 0), POOL, POOL, fc(4)]),
    "streamed weights": ((4, 4, 3), [conv(256, 8), conv(520, 4), POOL, fc(300), fc(10)]),
    "streamed dense input": ((100, 100, 1), [conv(2), fc(20), fc(4)]),
}

OPERATORS = {
    "strided": lambda graph, source: graph.conv(source, 9, 8, (5, 7), 3, stride=(2, 3), padding=(2, 0, 1, 3)),
    "depthwise": lambda graph, source: graph.conv(source, 20, 8, weight_bits=8, groups=20, padding=1),
    "dense": lambda graph, source: graph.dense(source, 12, 8, 4),
    "pool": lambda graph, source: graph.pool(source, size=3, stride=2, padding=1),
    "average": lambda graph, source: graph.average_pool(source, (3, 3), 8, stride=1, padding=1),
    "global average": lambda graph, source: graph.average_pool(source, (10, 12), 8),
    "add": lambda graph, source: graph.add([source, source], 8),
    "residual": lambda graph, source: graph.add_alike(graph.conv(source, 20, 8, (1, 1), 8), source, 8),
    "binarized residual": lambda graph, source: graph.add_alike(
        graph.conv(source, 20, 8, padding=1), source, 4
    ),
    "depthwise residual": lambda graph, source: graph.add_alike(
        graph.conv(source, 20, 8, padding=1, groups=20), source, 2
    ),
    "concat": lambda graph, source: graph.append(Concat(), source, source),
    "table": lambda graph, source: graph.look_up(source, is_shared=False),
    "fused table": lambda graph, source: graph.look_up(graph.conv(source, 9, 8)),
    "product": lambda graph, source: graph.multiply(source, graph.dense(source, 20, 8), 8),
    "resize": lambda graph, source: graph.interpolate_as_litert(source, (20, 24)),
    "odd resize": lambda graph, source: graph.interpolate_as_litert(source, (7, 9)),
    "slice": lambda graph, source: graph.append(Slice((1, 2, 3), (9, 12, 20), 2), source),
    "concat of rows": lambda graph, source: graph.append(Concat(0), source, source),
    "depth to space": lambda graph, source: graph.append(DepthToSpace(), source),
    "reshape": lambda graph, source: graph.append(Reshape((8, 30, 10)), source),
    "upsample": lambda graph, source: graph.append(Upsample(), source),
}


@pytest.fixture(scope="module", params=["tiny", "full"])
def accelerator(request):
    with open_backend("verilator", small_model(), config=request.param) as backend:
        yield backend


def check_prediction(accelerator, model):
    accelerator.load(model)
    measured, predicted = accelerator.profile(noise_for(model)[0]), estimate(model, accelerator.config)
    assert predicted.cycles == pytest.approx(measured.cycles, rel=0.03)
    assert predicted.load_cycles == pytest.approx(accelerator.load_cycles, rel=0.03)
    assert sum(measured.layer_cycles) == measured.cycles
    return measured, predicted


@pytest.mark.parametrize("name", NETWORKS)
def test_predicted_cycles_are_within_3_percent(accelerator, name):
    measured, predicted = check_prediction(accelerator, random_model(*NETWORKS[name]))
    assert [layer.cycles for layer in predicted.layers] == pytest.approx(
        measured.layer_cycles, abs=0.03 * measured.cycles
    )


@pytest.mark.parametrize("name", OPERATORS)
def test_each_operator_is_predicted_within_3_percent(accelerator, name):
    graph = graph_of(10, 12, 3)
    OPERATORS[name](graph, graph.conv(0, 20, 4, (1, 1)))
    check_prediction(accelerator, graph.model())


def test_predicted_cycles_hold_for_random_graphs(accelerator):
    for seed in range(30):
        check_prediction(accelerator, random_graph(np.random.default_rng(seed), accelerator.config.lanes)[0])


def test_a_widened_input_gives_the_same_values(accelerator):
    for shape, size, stride, padding in [((9, 10, 1), (10, 4), 2, (4, 1, 5, 1)), ((1, 64, 1), (1, 11), 4, 0)]:
        graph = graph_of(*shape)
        graph.conv(0, 5, 8, size, 8, stride=stride, padding=padding)
        accelerator.load(graph.model())
        assert np.array_equal(accelerator.predict(graph.images), graph.codes[-1])


@pytest.mark.parametrize(("name", "config"), MOST_CYCLES)
def test_a_shipped_model_matches_and_has_not_slowed(name, config):
    model = load_model(name)
    with open_backend("verilator", model, config=config) as backend:
        report = validate(backend, make_vectors(model, sample_images(model, 2)))
    assert report.mismatches == 0
    assert report.profile.cycles <= MOST_CYCLES[name, config]
