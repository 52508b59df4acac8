"""The golden model judged by qonnx's executor on Brevitas graphs, and the RTL judged by the golden model."""

from functools import cache

import pytest

from bitvgg.importing import ImportOptions, convert
from bitvgg.qonnx.exporter.graph import build_graph, check_export
from bitvgg.qonnx.importer.network import OnnxNetwork
from bitvgg_golden import BitvggError
from support import brevitas_graphs, brevitas_networks
from support.on_rtl import assert_rtl_equals_golden
from support.onnx_graphs import as_input, differing_inputs, qonnx_outputs, random_images

BATCH = 8
QUICK = [*range(6), "resnet", "mobilenet"]
# These seeds' outputs hardly vary in qonnx itself, so agreeing with them would show little.
NEARLY_CONSTANT = {70, 79, 81, 108, 121}
SCORES_TOO_WIDE = {54, 105}
SLOW_SEEDS = sorted(set(range(6, 127)) - NEARLY_CONSTANT - SCORES_TOO_WIDE)
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in (*SLOW_SEEDS, "resnet-18", "mobilenet-v1")]


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    @cache
    def make(name):
        if isinstance(name, int):
            network = brevitas_graphs.random_graph(name)
        else:
            network = getattr(brevitas_graphs, name.partition("-")[0])(full="-" in name)
        path = brevitas_networks.export(network, tmp_path_factory.mktemp("graph") / "a.onnx", batch=BATCH)
        channels, *sides = network.input_shape
        values = as_input(random_images((1, *sides, channels)[-3:], BATCH)).reshape(BATCH, channels, *sides)
        return path, values, convert(OnnxNetwork(path), ImportOptions(scale=1 / 255))

    return make


@pytest.mark.parametrize("name", QUICK + SLOW)
def test_the_golden_model_gives_qonnxs_outputs(case, name):
    path, values, conversion = case(name)
    agreement = conversion.check(values)
    assert agreement.mismatches == 0
    # Only an input with a code left to float32 rounding may come out differently.
    assert differing_inputs(conversion.model, values, qonnx_outputs(path, values)) <= agreement.rounded


@pytest.mark.parametrize("name", QUICK + SLOW)
def test_qonnx_gives_the_golden_models_integers_for_its_export(case, name):
    model = case(name)[2].model
    check = check_export(model, build_graph(model))
    assert check.same_outputs == check.inputs


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(SCORES_TOO_WIDE))
def test_scores_past_the_limit_are_refused(case, name):
    with pytest.raises(BitvggError, match=r"its sums can reach .* must stay under 16,777,216"):
        case(name)


def test_the_quick_graphs_hold_every_operator_that_brevitas_has(case):
    layers = [layer for name in QUICK for layer in case(name)[2].model.layers]
    assert {layer.kind for layer in layers} >= {"conv", "fc", "pool", "avgpool", "add", "concat", "upsample"}
    assert any(layer.kind == "conv" and layer.requantizer.tie_parity is not None for layer in layers)


@pytest.mark.parametrize("name", QUICK + SLOW[:-2])
def test_the_rtl_gives_the_golden_models_maps(case, name):
    model = case(name)[2].model
    images = random_images(model.input_shape, 1 if isinstance(name, str) else 2)
    assert_rtl_equals_golden(model, images)
