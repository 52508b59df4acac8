"""A model as a QONNX graph that computes the same integers.

Every tensor between the layers holds the golden model's codes. Their sums stay below 2^24, so float32 holds
them exactly in any order of summation.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import ModelProto, TensorProto

from bitvgg_golden import SCORE_BITS, BitvggError, Input, Interpolate, Model, Requantizer, predict
from bitvgg_golden.files import atomic_write
from bitvgg_golden.layer import Summing
from bitvgg_golden.maps import Array
from bitvgg_golden.model import identity_table
from bitvgg_golden.requantizer import Reach

from ...compiler.lower import in_lowest_terms
from ...export_seal import sealed
from ...importing.probes import probe_images, probe_values
from ...lowering.fitting import FLOAT32_INTEGERS, are_plain_scores
from ..executor import Executor
from ..metadata import Metadata, write_metadata
from ..nodes import MAX_FILE_BYTES
from .float_maps import Staircase, exact_line, real_line
from .node_writer import NodeWriter, Written, nchw, scalar
from .writers import look_up, reshape, write


@dataclass(frozen=True)
class ExportCheck:
    """Of `inputs` generated, on how many qonnx's executor gives the model's integers, and its best score."""

    inputs: int
    same_outputs: int
    same_predictions: int


def export_model(model: Model, path: str | Path, *, float_scores: bool = False) -> None:
    """Write `model` as QONNX. A picture comes as pixel/255 in NCHW, and the outputs are the model's integers.

    With `float_scores`, the outputs are float32 values such as logits, for tools without integer operators.
    Those are rounded, so a near tie can go to another class.
    """
    if model.tail:
        warnings.warn("the graph ends where the engine does, ahead of the model's tail", stacklevel=2)
    save_graph(build_graph(model, float_scores), path)


def save_graph(graph: ModelProto, path: str | Path) -> None:
    with atomic_write(path) as file:
        file.write(sealed(graph.SerializeToString()))


def build_graph(model: Model, float_scores: bool = False) -> ModelProto:
    weights = sum(layer.weight_count for layer in model.layers)
    if weights * np.float32().itemsize > MAX_FILE_BYTES:
        raise BitvggError(f"{weights:,} float32 weights would pass the limit of 1 GiB for an ONNX file")
    port = _own_input(model)
    graph = _from_values(port, model) if port else _from_pixels(model)
    maps, scales = [graph.last], {output.source: output.scale for output in model.results}
    for index, name in enumerate(model.layer_names):
        graph.layer = name
        try:
            _add_layer(graph, model, index, maps, scales.get(index + 1) if float_scores else None)
        except BitvggError as error:
            raise BitvggError(f"{name}: {error}") from error
        maps.append(graph.last)

    outputs: dict[str, str] = {}
    for output in model.results:
        graph.layer, is_scores = output.name, model.bits[output.source] == SCORE_BITS
        graph.resume(maps[output.source])
        if float_scores and not is_scores:
            graph.affine(output.scale, -output.zero * output.scale)
        elif graph.tensor in outputs or graph.tensor == "input":
            graph.cast(TensorProto.INT32)
        outputs[graph.tensor] = output.name if model.outputs else "scores"
    finished = graph.finish(outputs)
    output_scale = float(model.score_scale) / (model.results[0].scale if float_scores else 1.0)
    first = model.results[0]
    even_odds = first.even_odds
    if float_scores and even_odds is not None:
        even_odds = (even_odds - first.zero) * first.scale
    metadata = Metadata(list(model.class_names), output_scale, model.preprocessing, not port, even_odds)
    write_metadata(finished, metadata)
    return finished


def check_export(model: Model, graph: ModelProto) -> ExportCheck:
    if port := _own_input(model):
        values = probe_values(port, model.input_shape)
        images = port.codes(values, model.input_shape)
    else:
        images = probe_images(model.input_shape)
        values = images.transpose(0, 3, 1, 2) / np.float32(255)
    ours = predict(model, images)
    pairs = [
        (np.moveaxis(mine, -1, 1).reshape(len(images), -1), theirs.reshape(len(images), -1))
        for mine, theirs in zip(
            ours if isinstance(ours, list) else [ours], Executor(graph, len(images)).run(values), strict=True
        )
    ]
    same = np.all([(mine == theirs).all(axis=1) for mine, theirs in pairs], axis=0)
    same_best = pairs[0][0].argmax(axis=1) == pairs[0][1].argmax(axis=1)
    return ExportCheck(len(images), int(same.sum()), int(same_best.sum()))


def _own_input(model: Model) -> Input | None:
    """The source network's input, which the export keeps unless it is a picture."""
    return None if model.source_input is None or model.source_input.is_picture else model.source_input


def _from_values(port: Input, model: Model) -> NodeWriter:
    graph, shape = NodeWriter("input", port.shape), model.input_shape
    in_order = port.channels_first or shape[2] == 1 or shape[:2] == (1, 1)
    reshape(graph, nchw(shape) if in_order else shape)
    if not in_order:
        graph.shape = nchw(shape)
        graph.add("Transpose", perm=[0, 3, 1, 2])
    # A float32 reaches the threshold just when it reaches the next float32 up.
    largest = np.finfo(np.float32).max
    exact = port.thresholds.clip(-largest, largest)
    nearest = exact.astype(np.float32)
    _add_thresholds(graph, np.where(nearest < exact, np.nextafter(nearest, largest), nearest))
    reached = port.thresholds.shape[1] + 1
    if not np.array_equal(model.input_table[:, :reached], identity_table(shape[2])[:, :reached]):
        _add_table(graph, model.input_table)
    return graph


def _from_pixels(model: Model) -> NodeWriter:
    graph = NodeWriter("image", nchw(model.input_shape))
    # Rounding restores the pixel, whichever way the caller divided it.
    graph.add("Mul", scalar(255))
    _add_quant(graph, 255)
    if not np.array_equal(model.input_table, identity_table(len(model.input_table))):
        _add_table(graph, model.input_table)
    return graph


def _add_table(graph: NodeWriter, table: Array) -> None:
    channels, rises = len(table), np.diff(table.astype(int))
    if ((rises >= 0).all(axis=1) | (rises <= 0).all(axis=1)).all():

        def codes(pixels: Array) -> Array:
            return np.take_along_axis(table, pixels.clip(0, 255), axis=1)

        reach = np.zeros(channels, np.int64), np.full(channels, 255, np.int64)
        _add_activation(graph, Staircase(codes, reach, max(1, int(table.max()))))
    else:
        look_up(graph, table)


def _add_layer(graph: NodeWriter, model: Model, index: int, maps: list[Written], scale: float | None) -> None:
    """Scores become floats in steps of `scale`, if that is given."""
    layer, numbers = model.layers[index], model.sources(index)
    layer = in_lowest_terms(layer) if isinstance(layer, Interpolate) else layer
    graph.resume(maps[numbers[0]])
    offset = write(layer, graph, [maps[number] for number in numbers], nchw(model.shapes[index + 1]))
    if not isinstance(layer, Summing):
        return
    low, high = layer.reach(*(model.maps[number] for number in numbers))
    taken = np.broadcast_to(offset, low.shape)
    # With a pad code taken off, weights of both signs push a partial sum the same way.
    if (high - low if taken.any() else np.maximum(-low, high)).max() >= FLOAT32_INTEGERS:
        raise BitvggError("its sums can pass 2^24, which float32 does not hold exactly")
    if layer.bits != SCORE_BITS:
        _add_activation(graph, _staircase(layer, (low, high), taken))
        return
    terms = layer.requantizer
    multiplier, addend, shift = (
        term.astype(np.int64) for term in (terms.multiplier, terms.addend, terms.shift)
    )
    terms = Requantizer(multiplier, addend + multiplier * taken, shift)
    if scale is None:
        _add_scores(graph, terms, (low - taken, high - taken))
    else:
        slope, intercept = real_line(terms)
        zero = next(output.zero for output in model.results if output.source == index + 1)
        graph.affine(slope * scale, (intercept - zero) * scale)


def _staircase(layer: Summing, reach: Reach, offset: Array) -> Staircase:
    """The layer's integer map, for sums that are `offset` less than the golden model's."""
    (low, high), pivot = reach, layer.requantizer.pivot
    if pivot is not None:
        ends = layer.requantize(np.stack([low, pivot - 1, pivot, high]).clip(low, high)).astype(int)
        if ((np.diff(ends, axis=0) > 0).any(axis=0) & (np.diff(ends, axis=0) < 0).any(axis=0)).any():
            raise BitvggError("its codes turn back at the pivot, and a threshold cannot")
    return Staircase(
        lambda sums: layer.requantize((sums.T + offset).clip(low, high)).T,
        (low - offset, high - offset),
        max(1, layer.code_range[1]),
    )


def _add_activation(graph: NodeWriter, staircase: Staircase) -> None:
    top = staircase.top_code
    has_quantizer = top >= 2 ** top.bit_length() - 2
    if has_quantizer and (line := exact_line(staircase)):
        graph.affine(*line)
        _add_quant(graph, top)
        return
    direction, steps = staircase.steps()
    if (direction < 0).any():
        graph.affine(direction)
    _add_thresholds(graph, steps.astype(np.float32))


def _add_thresholds(graph: NodeWriter, thresholds: Array) -> None:
    top = thresholds.shape[1]
    layout = "NCHW" if len(graph.shape) == 3 else "NC"
    kind = "BINARY" if top == 1 else f"UINT{top.bit_length()}"
    graph.add("MultiThreshold", thresholds, out_dtype=kind, data_layout=layout)


def _add_quant(graph: NodeWriter, top_code: int) -> None:
    # FINN takes an unsigned Quant only behind a Relu.
    graph.add("Relu")
    bits = top_code.bit_length()
    narrow = int(top_code < 2**bits - 1)
    graph.add("Quant", scalar(1), scalar(0), scalar(bits), signed=0, narrow=narrow, rounding_mode="ROUND")


def _add_scores(graph: NodeWriter, terms: Requantizer, reach: Reach) -> None:
    multiplier, addend, shift = terms.multiplier, terms.addend, terms.shift
    slope, intercept = multiplier >> shift, addend >> shift
    if (slope << shift == multiplier).all() and are_plain_scores(slope, intercept, reach):
        graph.affine(slope, intercept)
        return
    graph.cast(TensorProto.INT64)
    graph.add("Mul", graph.along_channels(multiplier))
    total = graph.add("Add", graph.along_channels(addend))
    graph.add("Mod", graph.along_channels(1 << shift))
    graph.add("Sub", total, data_last=True)
    graph.add("Div", graph.along_channels(1 << shift))
    graph.cast(TensorProto.INT32)
