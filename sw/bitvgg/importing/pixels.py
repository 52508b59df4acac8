"""From a model whose input bytes are codes to one whose bytes are RGB pixels."""

from dataclasses import replace

import numpy as np

from bitvgg_golden import Conv, Dense, Layer, Model, Requantizer

from ..conventions import Convention
from .source import InputForm


def with_pixel_table(model: Model, form: InputForm, convention: Convention) -> Model:
    """Its bytes are then pixels, in the network's own channel order."""
    port = model.source_input
    if port is None:
        # The graph starts with a table of its own, which the front end has applied to the pixels.
        return model
    rows = np.broadcast_to(port.thresholds, (form.shape[2], port.thresholds.shape[1]))
    pairs = zip(rows, form.pixel_values(convention), strict=True)
    table = np.array([np.searchsorted(row, values, side="right") for row, values in pairs], np.uint8)
    return replace(model, input_table=table, source_input=replace(port, is_picture=True))


def with_channels_reversed(model: Model) -> Model:
    """The same function of an input whose channels come in the opposite order.

    Weights take the change where they can. Otherwise a first layer turns the channels round.
    """
    port = model.source_input
    port = port and replace(port, thresholds=port.thresholds[::-1], channels_reversed=True)
    turned = replace(model, input_table=model.input_table[::-1].copy(), source_input=port)
    layers, channels = list(model.layers), model.input_shape[2]
    for index, layer in enumerate(model.layers):
        if 0 not in model.sources(index):
            continue
        if not (isinstance(layer, Dense) or (isinstance(layer, Conv) and layer.groups == 1)):
            return _behind_reversal(turned)
        weights = layer.weights.reshape(len(layer.weights), -1, channels)[..., ::-1]
        layers[index] = replace(layer, weights=weights.reshape(layer.weights.shape).copy())
    return replace(turned, layers=layers)


def _behind_reversal(model: Model) -> Model:
    channels = model.input_shape[2]
    ones = np.ones(channels, np.int64)
    weights = np.eye(channels, dtype=np.int8)[::-1, None, None].copy()
    layers: list[Layer] = [Conv(weights, Requantizer(ones, 0 * ones, 0 * ones), model.input_bits, 0)]
    layers += [
        replace(layer, sources=layer.sources and tuple(source + 1 for source in layer.sources))
        for layer in model.layers
    ]
    outputs = [replace(output, source=output.source + 1) for output in model.outputs]
    return replace(model, layers=layers, outputs=outputs)
