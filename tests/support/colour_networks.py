"""One classifier of colours for either importer, which is right only when it is fed as it was made to be."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

from . import litert_graphs, onnx_graphs

SIDE = 4
COLOURS = {
    "red": (200, 60, 50),
    "dark": (25, 25, 25),
    "blue": (50, 60, 200),
    "grey": (95, 95, 95),
    "light": (165, 165, 165),
}
PALETTE = tuple(COLOURS.values())
IMAGENET = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# From RGB pixels to the network's input.
FEEDS = {
    "unit": lambda pixels: pixels / 255,
    "centred": lambda pixels: pixels / 127.5 - 1,
    "raw": lambda pixels: pixels * 1.0,
    "imagenet": lambda pixels: (pixels / 255 - IMAGENET[0]) / IMAGENET[1],
    "caffe": lambda pixels: pixels[..., ::-1] - np.array([103.939, 116.779, 123.68]),
    "unit bgr": lambda pixels: pixels[..., ::-1] / 255,
}


def write_pictures(folder, colours=COLOURS, count=8, side=SIDE):
    rng = np.random.default_rng(0)
    for name, colour in colours.items():
        (folder / name).mkdir(parents=True)
        for index in range(count):
            pixels = np.add(colour, rng.integers(-12, 13, (side, side, 3))).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{index}.png")
    return folder


def _nearest_colour(feed, colours, white):
    """The input's scale and zero code, and weights and biases for the input's mean colour."""
    ends = FEEDS[feed](np.array([[0] * 3, [white] * 3]))
    scale = np.ptp(ends) / 255
    centres = FEEDS[feed](np.array(list(colours)))
    middle = centres.mean(axis=0)
    weights = (centres - middle) / np.ptp(ends) ** 2 * 40
    return scale, round(-ends.min() / scale), weights, -(weights * (centres + middle)).sum(axis=1) / 2


def onnx_network(folder, feed, colours=PALETTE, white=255, has_quantizer=True):
    scale, zero, weights, bias = _nearest_colour(feed, colours, white)
    graph = onnx_graphs.Graph(3, SIDE, SIDE)
    if has_quantizer:
        graph.op("QuantizeLinear", scale, np.uint8(zero)).op("DequantizeLinear", scale, np.uint8(zero))
    step = np.abs(weights).max() / 127
    whole = np.rint(weights / step).astype(np.int8).repeat(SIDE**2, axis=1).T
    graph.op("Flatten").op("MatMul", graph.side("DequantizeLinear", whole, step / SIDE**2)).op("Add", bias)
    return graph.op("Softmax").save(folder)


def litert_graph(feed, colours=PALETTE, white=255, side=SIDE):
    """The graph and its logits."""
    scale, zero, weights, bias = _nearest_colour(feed, colours, white)
    graph = litert_graphs.Graph((side, side, 3), scale=scale, zero=zero - 128)
    axes = graph.constant([1, 2])
    mean = graph.operator("MEAN", [0, axes], graph.like(0, (1, 3)), "Reducer")
    step = np.abs(weights).max() / 127
    terms = {"weights": np.rint(weights / step), "weight_scale": [step], "bias": np.rint(bias / step / scale)}
    return graph, graph.dense(mean, len(bias), scale=0.08, zero=9, **terms)


def litert_network(folder, feed, colours=PALETTE, white=255):
    graph, logits = litert_graph(feed, colours, white)
    return graph.save(folder / "graph.tflite", graph.softmax(logits))


def edit_litert(path, change):
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    change(model)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


def add_metadata(path, mean, std, labels, file_type=2):
    """As LiteRT's metadata writers lay it out. `labels` are the bytes of their file."""
    builder = flatbuffers.Builder()

    def table(offsets=(), small=()):
        builder.StartObject(8)
        for field, offset in dict(offsets).items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        for field, value in dict(small).items():
            builder.PrependInt8Slot(field, value, 0)
        return builder.EndObject()

    def only(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    terms = [builder.CreateNumpyVector(np.array(term, np.float32)) for term in (mean, std)]
    normalisation = table({1: table(enumerate(terms))}, {0: 1})
    source = table({3: table({1: table()}, {0: 2}), 4: only(normalisation)})
    output = table({6: only(table({0: builder.CreateString("labels.txt")}, {2: file_type}))})
    builder.Finish(table({3: only(table({2: only(source), 3: only(output)}))}), file_identifier=b"M001")

    def attach(model):
        model.metadata = [schema.MetadataT()]
        model.metadata[0].name, model.metadata[0].buffer = "TFLITE_METADATA", len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = np.frombuffer(builder.Output(), np.uint8)

    content = io.BytesIO(edit_litert(path, attach).read_bytes())
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("labels.txt", labels)
    path.write_bytes(content.getvalue())
    return path
