"""Tables, products, slices, resizes and transposed convolutions, against qonnx's executor and on the RTL."""

import numpy as np
import pytest

from bitvgg.batches import exact_images
from bitvgg.importing import ImportOptions, convert
from bitvgg.qonnx.importer.network import OnnxNetwork
from support.on_rtl import assert_rtl_equals_golden
from support.onnx_graphs import DATA, Graph, differing_inputs, qonnx_outputs

SHAPE = (6, 2, 6, 8)
RISING = ["Atan", "Celu", "Elu", "Erf", "LeakyRelu", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh"]


def wide(graph, scale=1 / 32):
    return graph.quant(scale, 8)


def twin(graph):
    """Another map like the last, which stays the last."""
    source = graph.tensor
    other = wide(graph.op("Conv", graph.wide(4, 4, 1, 1))).tensor
    graph.at(source)
    return other


def gate(graph):
    source = graph.tensor
    wide(graph.op("GlobalAveragePool"), 1 / 64).op("Conv", graph.wide(4, 4, 1, 1))
    return wide(graph).op("HardSigmoid", alpha=0.25).quant(1 / 256, 8, signed=0).op("Mul", source)


def split(graph):
    graph.op("Split", [1, 3], axis=1).nodes[-1].output.append("rest")
    return graph.op("Concat", "rest", DATA, axis=1)


def resized(scales, **options):
    return lambda g: g.op("Resize", "", [1.0, 1, *scales], **options)


def transposed(*kernel, groups=1, **options):
    return lambda g: g.op(
        "ConvTranspose", g.wide(4, 4 // groups, *kernel), [0.5, -1, 0, 2], group=groups, **options
    )


# Name: what follows a map of four channels, and the layers that it adds ahead of a last convolution.
CASES = {
    **{
        name: (lambda g, name=name: g.op(name), "table")
        for name in [*RISING, "Abs", "Cos", "HardSwish", "Mish"]
    },
    "PRelu": (lambda g: g.op("PRelu", np.reshape([0.1, -0.5, 0.3, 0], (4, 1, 1))), "table"),
    "square": (lambda g: g.op("Pow", 2.0), "table"),
    "SiLU": (lambda g: g.op("Mul", g.side("Sigmoid", DATA)), "table"),
    "quantized SiLU": (
        lambda g: g.op(
            "Mul", g.side("Quant", g.side("Sigmoid", DATA), 1 / 256, 0.0, 8.0, signed=0, narrow=0)
        ),
        "table",
    ),
    "leaky as a maximum": (lambda g: g.op("Max", g.side("Mul", DATA, 0.3)), "table"),
    "pool after a curve": (lambda g: g.op("Abs").pool(), "table pool"),
    "pool before a curve": (lambda g: g.pool().op("Abs"), "pool table"),
    "product": (lambda g: g.op("Mul", twin(g)), "conv mul"),
    "squeeze and excite": (gate, "avgpool conv add mul"),
    "split": (split, "slice slice concat"),
    "broadcast sum": (lambda g: g.op("Add", g.side("GlobalMaxPool", DATA)), "pool upsample add"),
    "slice": (lambda g: g.op("Slice", [1, -7], [99, -1], [2, 3], [2, 1]), "slice"),
    "gather": (lambda g: g.op("Gather", [3, 1, 0, 2], axis=1), "conv"),
    "rows joined": (lambda g: g.op("Concat", twin(g), axis=2), "conv concat"),
    "columns of two scales": (
        lambda g: g.op("Concat", g.side("Quant", DATA, 1 / 16, 0.0, 4.0, signed=1, narrow=0), axis=3),
        "add add add concat",
    ),
    "padded channels": (
        lambda g: g.op("Slice", [0], [2], [1]).op("Pad", [0, 1, 1, 0, 0, 1, 0, 1]),
        "slice conv",
    ),
    "edges": (lambda g: g.op("Pad", [0, 0, 1, 2] * 2, mode="edge"), "interpolate"),
    "tiled": (lambda g: g.op("Tile", [1, 1, 2, 1]), "interpolate"),
    "blocks": (
        lambda g: g.op("SpaceToDepth", blocksize=2).op("DepthToSpace", blocksize=2, mode="CRD"),
        "fc reshape",
    ),
    "nearest by 3": (resized([3, 1]), "upsample"),
    "nearest by 1.5": (resized([1.5, 0.5]), "interpolate"),
    "bilinear": (resized([2, 4], mode="linear"), "interpolate"),
    "bilinear from corners": (
        resized([2, 2], mode="linear", coordinate_transformation_mode="asymmetric"),
        "interpolate",
    ),
    "transposed": (transposed(2, 2, strides=[2, 2]), "conv depth_to_space"),
    "transposed and cropped": (
        transposed(3, 4, strides=[2, 3], pads=[1, 2, 1, 0], output_padding=[1, 0]),
        "conv depth_to_space slice",
    ),
    "transposed in groups": (
        transposed(3, 3, groups=4, strides=[2, 2], auto_pad="SAME_UPPER"),
        "conv depth_to_space",
    ),
    "weights around a zero point": (
        lambda g: g.op("Conv", g.random.integers(-40, 216, (4, 4, 3, 3)) / 2048),
        "conv",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_model_and_the_rtl_equal_the_graph(name, tmp_path):
    (build, layers), graph = CASES[name], Graph(*SHAPE[1:], batch=SHAPE[0])
    wide(wide(graph).op("Conv", graph.wide(4, 2, 1, 1)))
    path = (
        wide(build(graph)).op("Conv", graph.wide(3, 4, 3, 3), pads=[1] * 4).quant(1 / 8, 8).save(tmp_path, 18)
    )
    values = np.random.default_rng(1).normal(size=SHAPE).astype(np.float32)
    conversion = convert(OnnxNetwork(path), ImportOptions(inputs=values))
    model, agreement = conversion.model, conversion.check(values)
    assert (agreement.mismatches, agreement.rounded) == (0, 0)
    assert differing_inputs(model, values, qonnx_outputs(path, values)) == 0
    assert " ".join(layer.kind for layer in model.layers) == f"conv {layers} conv"
    assert_rtl_equals_golden(*exact_images(model, values[:2]))
