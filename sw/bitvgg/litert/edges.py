"""Where a graph's int8 part begins and ends, and what the file says about both."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bitvgg_golden import Input
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array, Shape, as_map
from bitvgg_target.limits import MAX_CHANNELS

from ..conventions import Convention, has_picture_shape
from ..importing.endings import Ending, EndingKind, EndingStep, judge_ending
from ..importing.source import ByteCoding, InputForm
from ..lowering.inputs import float32_thresholds
from .arithmetic import round_away
from .graph import Operator, StoredGraph, StoredTensor
from .operators.layout import RESHAPES
from .screening import BYTES, scale_problem

POST_PROCESSING = ("SOFTMAX", "LOG_SOFTMAX", "LOGISTIC", "ARG_MAX")
# With a batch of any size, a converter computes a reshape's sizes with these, in integers.
_SIZE_ARITHMETIC = ("SHAPE", "STRIDED_SLICE", "PACK", "CONCATENATION", "GATHER", "REDUCE_PROD", "MUL", "CAST")
_KEEP_AXES = ("ADD", "MUL", "PAD", "PADV2", "QUANTIZE", "SUB")


@dataclass(frozen=True)
class GraphOutput:
    """The graph's output `final` is the int8 `tensor` after the `dropped` operators of its `ending`."""

    name: str
    tensor: StoredTensor
    final: StoredTensor
    dropped: Sequence[Operator]
    ending: Ending

    @property
    def is_vector(self) -> bool:
        return image_shape(self.tensor)[:2] == (1, 1)


def image_shape(tensor: StoredTensor) -> Shape:
    """The (height, width, channels) of a batch of one vector, signal or image."""
    height, width, channels = (1, 1, 1, *tensor.shape)[-3:]
    return (tensor.size // max(width * channels, 1) if len(tensor.shape) > 3 else height, width, channels)


def computes_sizes(operator: Operator) -> bool:
    is_integer = all(tensor.dtype in ("int32", "int64") for tensor in operator.outputs)
    return is_integer and operator.kind in (*_SIZE_ARITHMETIC, *RESHAPES)


def entry(graph: StoredGraph) -> tuple[StoredTensor, list[Operator]]:
    """The first tensor of codes, and the operators that quantize floats or raw bytes to it."""
    tensor, passed = graph.inputs[0], []
    is_raw = tensor.dtype == "uint8" and not len(tensor.scales)
    if is_raw and (cast := _only_reader(graph, tensor, ("CAST",))):
        tensor, passed = cast.output, [cast]
    while tensor.dtype == "float32" and (
        reader := _only_reader(graph, tensor, ("QUANTIZE", "TRANSPOSE", *RESHAPES))
    ):
        tensor = reader.output
        passed.append(reader)
    return (graph.inputs[0], []) if tensor.dtype == "float32" else (tensor, passed)


def graph_output(graph: StoredGraph, name: str) -> GraphOutput:
    tensor, dropped = _before_ending(graph, graph.outputs[name])
    steps = [step for operator in dropped for step in _ending_steps(operator)]
    ending = judge_ending(steps, tensor.size, image_shape(tensor)[:2] == (1, 1))
    made = (one.output for one in dropped if one.output.dtype in BYTES and not scale_problem(one.output))
    codings = dict.fromkeys(ByteCoding(one.dtype, one.scale, int(one.zero_points[0])) for one in made)
    ending = replace(ending, roundings=tuple((coding.scale, *coding.real_range) for coding in codings))
    return GraphOutput(name, tensor, graph.outputs[name], dropped, ending)


def _ending_steps(operator: Operator) -> list[EndingStep]:
    def step(kind: EndingKind, width: int = 0, *terms: float) -> EndingStep:
        return EndingStep(kind, operator.kind, str(operator), width, terms)

    given, last = operator.inputs[0], (1, *operator.inputs[0].shape)[-1]
    if operator.kind == "SOFTMAX":
        return [step(EndingKind.SOFTMAX, last, getattr(operator.options, "beta", 1.0))]
    if operator.kind == "LOG_SOFTMAX":
        return [step(EndingKind.SOFTMAX, last, 1.0), step(EndingKind.LOG)]
    if operator.kind == "LOGISTIC":
        return [step(EndingKind.SIGMOID)]
    if operator.kind == "ARG_MAX":
        return [step(EndingKind.BEST_INDEX, given.size // max(operator.output.size, 1))]
    is_cut = operator.kind == "CAST" and "float" in given.dtype and "float" not in operator.output.dtype
    return [step(EndingKind.TO_INTEGER if is_cut else EndingKind.REPACK)]


def _before_ending(graph: StoredGraph, output: StoredTensor) -> tuple[StoredTensor, list[Operator]]:
    """The int8 tensor ahead of an output's post-processing, and the operators after it, in order."""
    passed: list[Operator] = []
    tensor, best = output, (output, passed)
    kinds = (*POST_PROCESSING, "QUANTIZE", "DEQUANTIZE", "CAST", *RESHAPES)
    while (maker := graph.maker(tensor)) and maker.kind in kinds and maker.inputs and maker not in passed:
        passed = [maker, *passed]
        is_codes = tensor.dtype == "int8" or tensor.dtype == maker.inputs[0].dtype == "uint8"
        if maker.kind in POST_PROCESSING or not is_codes:
            best = (maker.inputs[0], passed)
        tensor = maker.inputs[0]
    return best


def input_form(
    graph: StoredGraph, first: StoredTensor, given_shape: Shape | None, is_picture: bool
) -> InputForm:
    """An int8 input stands for real values too, so that either can be given."""
    given, stated = graph.inputs[0], graph.statements
    channels_first = _has_channels_first(graph)
    if channels_first:
        shape = as_map((*given.shape[2:], given.shape[1]))
        require(
            given_shape in (None, shape),
            f"the graph's input is {given.shape}, which is no map of {given_shape}",
        )
    else:
        shape = _input_shape(graph, first, given_shape, is_picture or stated.is_image)
    dtype = "uint8" if given.dtype == "uint8" else "float32"
    coding, convention = None, None
    if graph.is_float:
        coding = ByteCoding(dtype) if dtype == "uint8" else None
    elif scale_problem(first):
        return InputForm(given.shape[1:], dtype, shape, channels_first)
    elif dtype == "uint8" and first is not given:
        coding = ByteCoding(dtype)
    else:
        coding = ByteCoding(first.dtype, first.scale, int(first.zero_points[0]))
    if coding and stated.is_image and dtype == "uint8" and set(stated.mean) <= {0} and set(stated.std) <= {1}:
        # LiteRT's own libraries give such a network the pixel itself.
        convention = Convention(coding.scale, (coding.zero_point * coding.scale,), name="the pixel itself")
    elif (
        stated.mean and stated.std and (stated.is_image or (has_picture_shape(shape) and not stated.is_audio))
    ):
        convention = Convention(1, stated.mean, stated.std)
    return InputForm(
        given.shape[1:],
        dtype,
        shape,
        channels_first,
        coding,
        has_quantizer=coding is not None,
        convention=convention,
        takes_numbers=stated.is_audio,
    )


def _has_channels_first(graph: StoredGraph) -> bool:
    """A network from PyTorch keeps its own order, and moves the channels last ahead of its first layer."""
    given = tensor = graph.inputs[0]
    while reader := _only_reader(graph, tensor, (*_KEEP_AXES, *RESHAPES, "TRANSPOSE")):
        if reader.kind == "TRANSPOSE":
            order, rank = reader.inputs[-1].data, len(tensor.shape)
            moves_them = order is not None and order.tolist() == [0, *range(2, rank), 1]
            return moves_them and len(given.shape) in (3, 4) and tensor.shape[1:2] == given.shape[1:2]
        tensor = reader.output
    return False


def _input_shape(graph: StoredGraph, first: StoredTensor, shape: Shape | None, is_picture: bool) -> Shape:
    """The (height, width, channels) that the first layer sees, after any reshape."""
    if shape is not None:
        require(
            math.prod(shape) == first.size,
            f"the input shape {shape} is not a height, width and channels of the graph's {first.size} values",
        )
        return shape
    chain = [first]
    while reader := _only_reader(graph, chain[-1], ("QUANTIZE", *RESHAPES)):
        if len(reader.output.shape) > 4:
            break
        chain.append(reader.output)
    flattened = len(chain[-1].shape) < 3 and _only_reader(graph, chain[-1], ("FULLY_CONNECTED",))
    height, width, channels = image_shape(max(chain, key=lambda t: len(t.shape)) if flattened else chain[-1])
    if flattened and height == 1 and is_picture:
        require(
            width > 1, f"the graph takes {channels} values in a row; give the picture's --input-shape H,W,C"
        )
        return (width, channels, 1)
    if flattened and height * width == 1 and channels > MAX_CHANNELS:
        # A long vector is folded, which a fully connected layer cannot tell.
        depth = max(depth for depth in range(1, MAX_CHANNELS + 1) if channels % depth == 0)
        return (1, channels // depth, depth)
    # A signal is one row, which may be longer than a picture's side.
    return (1, height, channels) if width == 1 else (height, width, channels)


def input_port(form: InputForm, given: StoredTensor, first: StoredTensor) -> Input:
    def codes(values: Array) -> Array:
        with np.errstate(over="ignore"):
            return round_away((values / np.float32(first.scale)).clip(-256, 256)) + first.zero_code

    is_coded = given is first and form.dtype == "uint8"
    thresholds = np.arange(1, 256)[None] if is_coded else float32_thresholds(codes, 1, 255)
    return Input(form.sizes, thresholds.astype(np.float64), form.channels_first, False, form.dtype)


def _only_reader(graph: StoredGraph, tensor: StoredTensor, kinds: Sequence[str]) -> Operator | None:
    readers = [reader for reader in graph.readers(tensor) if not computes_sizes(reader)]
    maker = graph.maker(tensor)
    is_next = len(readers) == 1 and readers[0].outputs and (not maker or maker.number < readers[0].number)
    return readers[0] if is_next and readers[0].kind in kinds else None
