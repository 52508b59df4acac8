"""Small seeded detectors of each family, and their published decoding in plain loops."""

import cv2
import numpy as np
from flatbuffers import flexbuffers
from scipy import ndimage

from . import litert_graphs, onnx_graphs

HEIGHT, WIDTH = 64, 96
SSD = "TFLite_Detection_PostProcess"


def picture(width=250, height=131, seed=0):
    coarse = np.random.default_rng(seed).integers(256, size=(7, 9, 3), dtype=np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def litert_input(channels=3):
    return litert_graphs.Graph((HEIGHT, WIDTH, channels), scale=1 / 255, zero=-128)


def litert_cells(graph, stride, channels, gain=1.0):
    """Logits for each cell."""
    means = graph.pool(graph.input, "AVERAGE", (stride, stride))
    weights = graph.rng.integers(-127, 128, (channels, 1, 1, graph.shape(means)[3]))
    terms = {"weights": weights, "weight_scale": [gain / 20], "bias": -128 * weights.sum(axis=(1, 2, 3))}
    return graph.conv(means, channels, (1, 1), scale=0.06, zero=5, **terms)


def litert_heat_map(path, hidden=32, ending="softmax", channels=3):
    graph = litert_input(channels)
    logits = graph.conv(litert_cells(graph, 8, hidden, 2.0), 3, (1, 1), scale=0.05, zero=-7)
    return graph.save(path, getattr(graph, ending)(logits))


def onnx_input():
    return requantized(onnx_graphs.Graph(3, HEIGHT, WIDTH), 1 / 255, np.uint8(0))


def requantized(graph, scale, zero):
    return graph.op("QuantizeLinear", scale, zero).op("DequantizeLinear", scale, zero)


def onnx_conv(graph, inputs, outputs, side, step):
    """Its weights sum to about zero, so that grey gives small values."""
    weights = graph.random.integers(-30, 31, (outputs, inputs, 1, 1))
    weights = (weights - weights.mean(axis=1, keepdims=True).astype(int)).astype(np.int8)
    weights = graph.side("DequantizeLinear", np.tile(weights, (side, side)), 2 * step / side**2)
    return requantized(graph.op("Conv", weights, strides=[side] * 2), 1 / 16, np.int8(3))


def onnx_heat_map(folder, axis=1):
    graph = onnx_conv(onnx_input(), 3, 8, 8, 1 / 8)
    onnx_conv(onnx_conv(graph, 8, 32, 1, 1 / 128), 32, 3, 1, 1 / 128)
    return requantized(graph.op("Softmax", axis=axis), 1 / 16, np.uint8(0)).save(folder)


def yolo_terms(family, classes, in_pixels, strides=(8, 16, 32)):
    """The factors and offsets that make a sigmoid's values into a table of boxes and scores."""
    rows = []
    for stride in strides:
        for y, x, _ in np.ndindex(HEIGHT // stride, WIDTH // stride, 3 if family == "yolov5" else 1):
            if family == "corners":
                rows.append(np.array([[1, 1, 1, 1], [x - 1, y - 1, x + 1, y + 1]]) * stride)
            else:
                rows.append(np.array([[1, 1, 4, 4], [x, y, 3, 3]]) * stride)
    boxes = np.array(rows) / (1 if in_pixels else [WIDTH, HEIGHT] * 2)
    scores = np.broadcast_to([[1], [0]], (len(boxes), 2, classes + (family == "yolov5")))
    return np.concatenate([boxes, scores], axis=2).swapaxes(0, 1).astype(np.float32)


def litert_yolo(path, family, in_pixels=False, anchors_last=False, terms=None):
    graph = litert_input()
    terms = yolo_terms(family, 3, in_pixels) if terms is None else terms
    width, each = terms.shape[2], 3 if family == "yolov5" else 1
    levels = [
        graph.conv(litert_cells(graph, stride, 32), each * width, (1, 1), scale=0.05, zero=3)
        for stride in (8, 16, 32)
    ]
    levels = [graph.reshape(level, np.prod(graph.shape(level)) // width, width) for level in levels]
    table = graph.quantize(graph.logistic(graph.concat(levels, 1)), "float32")
    for kind, term in zip(("MUL", "ADD"), terms, strict=True):
        table = graph.operator(
            kind, [table, graph.constant(term, "float32")], graph.like(table), kind.title()
        )
    return graph.save(path, graph.transpose(table, 2, 1) if anchors_last else table)


def onnx_yolo(folder, family):
    """In pixels, and with the axes of Ultralytics' exports."""
    graph, terms = onnx_input(), yolo_terms(family, 3, in_pixels=True)
    source, width, each = graph.tensor, terms.shape[2], 3 if family == "yolov5" else 1
    levels = [
        onnx_conv(graph.at(source), 3, each * width, stride, 1 / 8)
        .op("Transpose", perm=[0, 2, 3, 1])
        .op("Reshape", np.array([1, -1, width]))
        .tensor
        for stride in (8, 16, 32)
    ]
    graph.at(graph.side("Concat", *levels, axis=1)).op("Sigmoid").op("Mul", terms[0]).op("Add", terms[1])
    return (graph if family == "yolov5" else graph.op("Transpose", perm=[0, 2, 1])).save(folder)


def litert_ssd(path, has_background=True, order=(0, 1, 2, 3), **options):
    """Of three classes. Its outputs are the operator's in that `order`, and state no shapes, as is usual."""
    graph, count = litert_input(), HEIGHT * WIDTH // 16**2
    boxes = graph.reshape(litert_cells(graph, 16, 4), count, 4)
    scores = graph.reshape(litert_cells(graph, 16, 3 + has_background), count, 3 + has_background)
    anchors = [((y + 0.5) / 4, (x + 0.5) / 6, 0.5, 0.4) for y, x in np.ndindex(4, 6)]
    inputs = [graph.quantize(one, "float32") for one in (boxes, graph.logistic(scores))]
    outputs = [graph.tensor((), "float32") for _ in range(4)]
    graph.operator(SSD, [*inputs, graph.constant(anchors, "float32")], outputs)
    scales = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    limits = {"max_detections": 30, "max_classes_per_detection": 1, "nms_score_threshold": 0.3}
    options = {**scales, **limits, "num_classes": 3, "nms_iou_threshold": 0.4, **options}
    graph.operators[-1].customOptions = list(flexbuffers.Dumps(options))
    return graph.save(path, *(outputs[place] for place in order))


def stretched(photo):
    return cv2.resize(photo, (WIDTH, HEIGHT))


def in_photo(photo, label, corners, confidence):
    """As `detect` lists an object whose corners are in the photograph's pixels."""
    box = [round(round(float(edge), 6)) for edge in np.clip(corners, 0, photo.shape[1::-1] * 2)]
    return {"label": label, "box": box, "confidence": round(float(confidence), 4)}


def heat_map_objects(photo, chances, labels, threshold=0.5):
    down, across = np.divide(photo.shape[:2], chances.shape[:2])
    for label, heat in zip(labels, np.moveaxis(chances, -1, 0)[-len(labels) :], strict=True):
        groups, _ = ndimage.label(heat >= threshold, np.ones((3, 3)))
        for number, (rows, columns) in enumerate(ndimage.find_objects(groups), 1):
            corners = columns.start * across, rows.start * down, columns.stop * across, rows.stop * down
            yield in_photo(photo, label, corners, heat[groups == number].max())


def yolo_objects(photo, run, family, labels, threshold=0.25):
    """`run` gives a row in pixels for each anchor."""
    gain = min(HEIGHT / photo.shape[0], WIDTH / photo.shape[1])
    small = cv2.resize(photo, [round(side * gain) for side in photo.shape[1::-1]])
    spare = np.subtract((HEIGHT, WIDTH), small.shape[:2])
    top, left = (round(side / 2 - 0.1) for side in spare)
    borders = (top, spare[0] - top), (left, spare[1] - left), (0, 0)
    boxes, kept = [], []
    for x, y, width, height, *scores in run(np.pad(small, borders, constant_values=114)):
        scores = np.multiply(scores[1:], scores[0]) if family == "yolov5" else np.array(scores)
        corners = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2], float)
        boxes.append((scores.max(), scores.argmax(), corners))
    for score, number, corners in sorted(boxes, key=lambda box: -box[0]):
        overlaps = (_iou(corners, other) for same, other in kept if same == number)
        if score > threshold and max(overlaps, default=0) <= (0.45 if family == "yolov5" else 0.7):
            kept.append((number, corners))
            gains = np.tile(np.divide(photo.shape[1::-1], small.shape[1::-1]), 2)
            found = in_photo(photo, labels[number], (corners - [left, top] * 2) * gains, score)
            if found["box"][0] < found["box"][2] and found["box"][1] < found["box"][3]:
                yield found


def _iou(one, other):
    shared = np.prod((np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2])).clip(0))
    return shared / (np.prod(one[2:] - one[:2]) + np.prod(other[2:] - other[:2]) - shared)
