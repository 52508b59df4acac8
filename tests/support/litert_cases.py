"""A small graph for each operator and option that the LiteRT importer takes."""

import numpy as np

from .litert_graphs import Graph

IMAGE, SIGNAL, VECTOR = (7, 6, 3), (12, 3), (10,)


def _residual(g, x, kind="ADD", **options):
    stem = g.conv(x)
    return g.combine(kind, stem, g.conv(stem), **options)


def _branches(g, x):
    left = g.conv(x, 3)
    return g.concat([left, g.conv(x, 5, (1, 1), scale=g.scale(left), zero=g.zero(left))])


def _batch_norm(g, x):
    factors, offsets = (g.constant(values, "int8", 0.01, 5) for values in ([120, -90, 5], [-128, 40, 127]))
    return g.combine("ADD", g.combine("MUL", x, factors), offsets, "RELU")


def _round_constant(g, x):
    """Round scales make ties that no one layer decides as LiteRT does."""
    x = g.quantize(x, scale=0.03, zero=-3)
    return g.combine("ADD", x, g.constant(range(-5, 5), "int8", 0.07), scale=0.1, zero=0)


def _conv1d(g, x):
    """Causal, as Keras writes it: a row for the convolution, and a column for the pool."""
    x = g.squeeze(g.conv(g.expand(g.pad(x, [(2, 0), (0, 0)]), 1), size=(1, 3), padding="VALID"), 1)
    return g.mean(g.squeeze(g.pool(g.expand(x, 2), size=(2, 1)), 2), (1,))


def _causal(g, x, gap):
    def layer(dealt):
        return g.squeeze(g.conv(g.expand(dealt, 1), size=(1, 3), padding="VALID"), 1)

    made = g.dilated(x, [gap], [(2 * gap, 0)], layer)
    return g.combine("ADD", made, g.constant([9, -70, 0, 33], "int8", 0.01), "RELU")


def _each_step(g, x):
    """With an open batch, the file states 1 for the number of steps too."""
    rows = g.operator("RESHAPE", [x, g.constant((-1, 3))], g.like(x, (1, 3)))
    g.tensors[rows].shapeSignature = [-1, 3]
    return g.reshape(g.dense(rows), 12, 5)


def _dead_channels(g, x):
    """As a pruned network has them: tiny scales, and biases that are huge in their units."""
    scales = [1e-3, 2e-6, 4e-7, 1e-8, 3e-9, 1e-12, 0]
    bias = [5, 250_000, -1_250_000, 2**30, -(2**30), 2**30, 2**31 - 1]
    return g.conv(x, 7, weight_scale=scales, bias=bias, scale=g.scale(x), zero=0)


def _halves(g, x, layer, shape):
    """Powers of two put many sums exactly between two values."""
    x, weights = g.quantize(x, scale=2**-5, zero=0), g.rng.integers(-2, 3, shape)
    return layer(x, 4, weights=weights, weight_scale=[2**-3], bias=False, scale=2**-5, zero=0)


def _silu(g, x):
    return g.combine("MUL", x, g.logistic(x))


def _slopes(g):
    return g.constant([[[90, -40, 3]]], "int8", 0.004, -11)


def _squeeze_and_excite(g, x):
    gate = g.reshape(g.logistic(g.dense(g.mean(x, scale=0.004), 3)), 1, 1, 3)
    return g.combine("MUL", gate, x, scale=0.015)


def _twin(g, x):
    """Another map of the same shape and scale."""
    return g.conv(x, g.shape(x)[3], scale=g.scale(x), zero=g.zero(x))


def _curve(kind, scale=None, zero=None):
    return IMAGE, lambda g, x: g.conv(g.unary(kind, x, scale=scale, zero=zero)), "table conv"


def _then_conv(move, layers, shape=IMAGE):
    """A convolution shows whether the map itself was rearranged rightly."""
    return shape, lambda g, x: g.conv(move(g, x)), f"{layers} conv".strip()


def _blocks(kind, sizes):
    table = kind.title().replace("_", "")
    return lambda g, x: g.moved(kind, x, lambda _: np.zeros((1, *sizes)), table=table, blockSize=2)


def _repeated(g, x):
    """As Keras writes UpSampling2D."""
    spread = g.moved(
        "TILE", g.reshape(x, 7, 1, 6, 1, 3), lambda a: np.tile(a, (1, 1, 2, 1, 3, 1)), (1, 1, 2, 1, 3, 1)
    )
    return g.reshape(spread, 14, 18, 3)


def _split(g, x, kind, *constants):
    parts = g.moved(
        kind, x, lambda a: np.split(a, 2, 2), *constants, table=kind.title().replace("_", ""), numSplits=2
    )
    return g.combine("SUB", *parts)


def _stacked(g, x):
    parts = g.moved("UNPACK", x, lambda a: list(np.moveaxis(a, 3, 0)), table="Unpack", num=3, axis=3)
    return g.operator("PACK", parts[::-2], g.like(x, (1, 7, 6, 2)), "Pack", valuesCount=2, axis=3)


ALL, WIDTHS = slice(None), [(0, 0), (1, 2), (2, 0), (0, 0)]
# Name: the input's shape, the operators, and the layers that they become.
CASES = {
    "conv": (IMAGE, lambda g, x: g.conv(x), "conv"),
    "conv valid": (IMAGE, lambda g, x: g.conv(x, size=(2, 5), padding="VALID", bias=False), "conv"),
    "conv strides": (IMAGE, lambda g, x: g.conv(x, size=(4, 3), stride=(3, 2), activation="RELU"), "conv"),
    "conv dilated": (IMAGE, lambda g, x: g.conv(x, dilation=(2, 3), per_channel=False), "conv"),
    "conv relu6": (
        IMAGE,
        lambda g, x: g.conv(g.quantize(x, scale=0.1), scale=0.1, activation="RELU6"),
        "add conv",
    ),
    "conv unit clamp": (IMAGE, lambda g, x: g.conv(x, size=(1, 1), activation="RELU_N1_TO_1"), "conv"),
    "conv amplifies": (
        IMAGE,
        lambda g, x: g.conv(x, 1, (1, 1), weights=[[[[1, -1, 0]]]], weight_scale=[3], bias=False),
        "conv",
    ),
    "conv dead channels": (IMAGE, _dead_channels, "conv"),
    "conv halves": (IMAGE, lambda g, x: _halves(g, x, g.conv, (4, 3, 3, 3)), "add conv"),
    "conv groups": ((5, 5, 4), lambda g, x: g.conv(x, 6, groups=2), "conv"),
    "conv on a vector": (VECTOR, lambda g, x: g.conv(g.reshape(g.dense(x), 1, 1, 5), size=(1, 1)), "fc fc"),
    "depthwise": (IMAGE, lambda g, x: g.depthwise(x, stride=(2, 2), activation="RELU"), "conv"),
    "depthwise multiplier": (IMAGE, lambda g, x: g.depthwise(x, 2), "conv"),
    "depthwise of a flat input": ((30,), lambda g, x: g.depthwise(g.reshape(x, 6, 5, 1), 4), "conv"),
    "dense": (VECTOR, lambda g, x: g.dense(g.dense(x, 9, "RELU"), per_channel=False, bias=False), "fc fc"),
    "dense of a long vector": ((2050,), lambda g, x: g.dense(x, 2), "fc"),
    "dense halves": (IMAGE, lambda g, x: _halves(g, x, g.dense, (4, 126)), "add fc"),
    "dense on each step": (SIGNAL, lambda g, x: g.dense(x, each_pixel=True), "conv"),
    "flatten": (IMAGE, lambda g, x: g.dense(g.reshape(g.conv(x), 168)), "conv fc"),
    "flatten any batch": (IMAGE, lambda g, x: g.dense(g.flatten_any_batch(g.conv(x))), "conv fc"),
    "add": (IMAGE, lambda g, x: _residual(g, x, activation="RELU"), "conv conv add"),
    "subtract": (IMAGE, lambda g, x: _residual(g, x, "SUB"), "conv conv add"),
    "add to itself": (IMAGE, lambda g, x: g.combine("ADD", x, x), "add"),
    "add to a vector input": (VECTOR, lambda g, x: g.combine("ADD", x, g.dense(x, 10)), "fc fc add"),
    "subtract from a constant": (IMAGE, lambda g, x: g.combine("SUB", g.constant(9, "int8", 0.03), x), "add"),
    "add a round constant": (VECTOR, _round_constant, "table"),
    "batch norm": (IMAGE, _batch_norm, "add add"),
    "max pool": (IMAGE, lambda g, x: g.pool(x), "pool"),
    "max pool same": (IMAGE, lambda g, x: g.pool(x, "MAX", (3, 3), (2, 2), "SAME", "RELU"), "pool add"),
    "average pool": (IMAGE, lambda g, x: g.pool(x, "AVERAGE"), "avgpool"),
    "average pool same": (
        IMAGE,
        lambda g, x: g.pool(x, "AVERAGE", (3, 3), (1, 2), "SAME", "RELU"),
        "avgpool",
    ),
    "average pool global": (IMAGE, lambda g, x: g.pool(x, "AVERAGE", (7, 6)), "avgpool"),
    "mean": (IMAGE, lambda g, x: g.dense(g.mean(x, scale=0.004)), "avgpool fc"),
    "mean of one scale": (IMAGE, lambda g, x: g.mean(x, keep=True, scale=0.02, zero=-3), "avgpool"),
    "mean amplifies": ((3, 2, 3), lambda g, x: g.mean(x, (-3,), scale=0.0125), "avgpool"),
    "pad into conv": (
        IMAGE,
        lambda g, x: g.conv(g.pad(x, [(0, 1), (2, 1), (0, 0)]), padding="VALID"),
        "conv",
    ),
    "pad wider than conv": (IMAGE, lambda g, x: g.conv(g.pad(x, [(2, 2), (2, 2), (0, 0)])), "conv conv"),
    "pad into average": (
        IMAGE,
        lambda g, x: g.pool(g.pad(x, [(1, 0), (1, 1), (0, 0)]), "AVERAGE"),
        "avgpool",
    ),
    "pad into max": (IMAGE, lambda g, x: g.pool(g.pad(x, [(1, 0), (1, 1), (0, 0)], -128)), "pool"),
    "pad before max": (IMAGE, lambda g, x: g.pool(g.pad(x, [(1, 0), (1, 1), (0, 0)])), "conv pool"),
    "pad channels": (IMAGE, lambda g, x: g.pad(x, [(1, 0), (0, 0), (1, 2)], 77), "conv conv"),
    "concatenate": (IMAGE, lambda g, x: g.conv(_branches(g, x)), "conv conv concat conv"),
    "concatenate vectors": (
        VECTOR,
        lambda g, x: g.concat([x, g.dense(x, scale=0.02, zero=-3)], 1),
        "fc fc concat",
    ),
    "upsample": (IMAGE, lambda g, x: g.upsample(x, halfPixelCenters=True), "upsample"),
    "quantize": (IMAGE, lambda g, x: g.quantize(g.conv(x, scale=0.0202), zero=20), "conv add"),
    "relu": (IMAGE, lambda g, x: g.unary("RELU", x, scale=0.02 / 1.01, zero=-128), "add"),
    "relu6": (IMAGE, lambda g, x: g.unary("RELU6", g.quantize(x, scale=0.02, zero=-3), scale=0.04), "add"),
    "unit clamp": (IMAGE, lambda g, x: g.unary("RELU_N1_TO_1", x), "add"),
    "conv1d": (SIGNAL, _conv1d, "conv pool avgpool"),
    "long kernel": ((40, 1, 3), lambda g, x: g.depthwise(g.conv(x, size=(32, 1)), size=(15, 1)), "conv conv"),
    "logistic": _curve("LOGISTIC", 1 / 256, -128),
    "tanh": _curve("TANH", 1 / 128, 0),
    **{kind.lower(): _curve(kind) for kind in ("HARD_SWISH", "ELU", "GELU", "ABS", "EXP", "RELU_0_TO_1")},
    "leaky relu": (
        IMAGE,
        lambda g, x: g.operator("LEAKY_RELU", [x], g.rescaled(x), "LeakyRelu", alpha=0.1),
        "table",
    ),
    "silu, rescaled": (IMAGE, lambda g, x: g.quantize(_silu(g, g.conv(x)), scale=0.03), "conv table"),
    "prelu": (IMAGE, lambda g, x: g.operator("PRELU", [x, _slopes(g)], g.rescaled(x)), "table"),
    "prelu as a maximum": (
        IMAGE,
        lambda g, x: g.operator(
            "MAXIMUM", [g.combine("MUL", x, _slopes(g), scale=0.02, zero=-3), x], g.like(x)
        ),
        "table",
    ),
    "least of a constant": (
        IMAGE,
        lambda g, x: g.operator("MINIMUM", [x, g.constant(9, "int8", 0.02, -3)], g.like(x)),
        "table",
    ),
    "least of two maps": (
        IMAGE,
        lambda g, x: g.operator("MINIMUM", [x, _twin(g, x)], g.like(x)),
        "conv add add",
    ),
    "product": (IMAGE, lambda g, x: g.combine("MUL", x, _twin(g, x), "RELU"), "conv mul"),
    "squeeze and excite": (IMAGE, _squeeze_and_excite, "avgpool fc table mul"),
    "gate for each pixel": (IMAGE, lambda g, x: g.combine("MUL", x, g.conv(x, 1)), "conv mul"),
    "broadcast sum": (
        IMAGE,
        lambda g, x: g.combine("ADD", x, g.mean(x, keep=True, scale=0.004)),
        "avgpool upsample add",
    ),
    "global max": (
        IMAGE,
        lambda g, x: g.moved("REDUCE_MAX", x, lambda a: a.max((1, 2)), (1, 2), table="Reducer"),
        "pool",
    ),
    "rows joined": _then_conv(
        lambda g, x: g.concat([x, g.sliced(x, slice(2, 3), ALL, ALL)], 1), "slice concat"
    ),
    "columns joined": _then_conv(lambda g, x: g.concat([x, _twin(g, x)], 2), "conv concat"),
    "strided slice": _then_conv(
        lambda g, x: g.sliced(x, slice(1, -1, 2), slice(None, 4), slice(1, None)), "slice"
    ),
    "slice of padding": _then_conv(
        lambda g, x: g.sliced(g.pad(x, [(1, 1), (0, 0), (0, 0)]), slice(5), ALL, ALL), "slice"
    ),
    "slice": _then_conv(
        lambda g, x: g.moved("SLICE", x, lambda a: a[:, 2:, 1:4], (0, 2, 1, 0), (1, -1, 3, 3)), "slice"
    ),
    "last step": (SIGNAL, lambda g, x: g.dense(g.sliced(x, 11, ALL)), "slice fc"),
    "split": (IMAGE, lambda g, x: _split(g, x, "SPLIT", 2), "slice slice add"),
    "split by sizes": (IMAGE, lambda g, x: _split(g, x, "SPLIT_V", (3, 3), 2), "slice slice add"),
    "unpack and pack": _then_conv(_stacked, "slice slice concat"),
    "gather": _then_conv(
        lambda g, x: g.moved("GATHER", x, lambda a: a, (2, 0, 1), table="Gather", axis=3), "conv"
    ),
    "reverse": _then_conv(lambda g, x: g.moved("REVERSE_V2", x, lambda a: a, [2]), "interpolate"),
    "mirror": _then_conv(
        lambda g, x: g.moved("MIRROR_PAD", x, lambda a: np.pad(a, WIDTHS), WIDTHS, table="MirrorPad"),
        "interpolate",
    ),
    "tile": _then_conv(_repeated, "upsample"),
    "broadcast": _then_conv(
        lambda g, x: g.moved("BROADCAST_TO", x, lambda a: a.repeat(4, 1), (1, 4, 6, 3)), "upsample", (1, 6, 3)
    ),
    "depth to space": _then_conv(_blocks("DEPTH_TO_SPACE", (6, 4, 2)), "depth_to_space", (3, 2, 8)),
    "space to depth": _then_conv(_blocks("SPACE_TO_DEPTH", (3, 2, 8)), "conv", (6, 4, 2)),
    "reshaped map": _then_conv(lambda g, x: g.reshape(g.conv(x), 4, 7, 6), "conv reshape"),
    "channels first": ((3, 7, 6), lambda g, x: g.transpose(g.conv(g.transpose(x, 2, 3, 1)), 3, 1, 2), "conv"),
    "rows for columns": (
        IMAGE,
        lambda g, x: g.dense(g.conv(g.transpose(g.conv(x), 2, 1, 3), size=(2, 3))),
        "conv conv fc",
    ),
    "transposed flatten": (
        IMAGE,
        lambda g, x: g.dense(g.reshape(g.transpose(g.conv(x), 3, 1, 2), 168)),
        "conv fc",
    ),
    "nearest by 3": (IMAGE, lambda g, x: g.upsample(x, 3), "upsample"),
    "nearest to corners": (
        IMAGE,
        lambda g, x: g.resize(x, (10, 4), "NEAREST_NEIGHBOR", alignCorners=True),
        "interpolate",
    ),
    "bilinear": (IMAGE, lambda g, x: g.resize(x, (14, 12), halfPixelCenters=True), "interpolate"),
    "bilinear to corners": (IMAGE, lambda g, x: g.resize(x, (25, 11), alignCorners=True), "interpolate"),
    "bilinear by 3": (IMAGE, lambda g, x: g.resize(x, (21, 18), halfPixelCenters=True), "interpolate"),
    "transposed conv": (
        IMAGE,
        lambda g, x: g.transposed_conv(x, (2, 2), (2, 2), "SAME"),
        "conv depth_to_space",
    ),
    "transposed conv same": _then_conv(
        lambda g, x: g.transposed_conv(x, (4, 3), (2, 2), "SAME"), "conv depth_to_space slice"
    ),
    "transposed conv valid": _then_conv(
        lambda g, x: g.transposed_conv(x, (3, 5), (1, 3), "VALID"), "conv depth_to_space slice"
    ),
    "uint8 conv": (IMAGE, lambda g, x: g.depthwise(g.conv(x, activation="RELU"), stride=(2, 1)), "conv conv"),
    "uint8 dense": (
        IMAGE,
        lambda g, x: g.dense(g.pool(g.pool(x, "AVERAGE"), size=(2, 1)), 40),
        "avgpool pool fc",
    ),
    "uint8 mean": (
        IMAGE,
        lambda g, x: g.mean(g.combine("ADD", x, g.conv(x, 3)), (1,), scale=0.01),
        "conv add avgpool",
    ),
    "uint8 product": (
        IMAGE,
        lambda g, x: g.combine("MUL", x, g.unary("HARD_SWISH", g.conv(x, 3))),
        "conv table mul",
    ),
    "uint8 concatenation": (IMAGE, lambda g, x: g.concat([x, g.conv(x)]), "conv table concat"),
    "uint8 bilinear": (IMAGE, lambda g, x: g.resize(x, (25, 11), alignCorners=True), "interpolate"),
    "dilation as a batch": (
        IMAGE,
        lambda g, x: g.dilated(x, [2, 3], [(2, 2), (3, 3)], lambda y: g.depthwise(y, padding="VALID")),
        "conv slice",
    ),
    "dense on each step of any batch": (SIGNAL, _each_step, "conv"),
    "causal dilation": (SIGNAL, lambda g, x: _causal(g, x, 4), "conv add"),
    "causal dilation past the longest kernel": (
        (60, 3),
        lambda g, x: _causal(g, x, 20),
        "conv conv slice slice slice concat conv add",
    ),
    "conv down a column": ((12, 1, 3), lambda g, x: g.conv(x, size=(4, 1), stride=(2, 1)), "conv"),
}


def case(name, folder):
    """The graph's file, and a batch for it."""
    shape, build, _ = CASES[name]
    dtype, zero = ("uint8", 125) if name.startswith("uint8") else ("int8", -3)
    graph = Graph(shape, dtype, zero=zero, seed=len(name))
    build(graph, graph.input)
    return graph.save(folder / "case.tflite"), int8_batch(shape).view(dtype)


def int8_batch(shape, count=16):
    return np.random.default_rng(1).integers(-128, 128, (count, *shape), dtype=np.int8)
