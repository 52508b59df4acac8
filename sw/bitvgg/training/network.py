"""A recipe's network, made of the layers of `bitvgg.nn`.

Activations travel as their integer codes and binary weights as ±1, which bfloat16 holds exactly. All scaling
happens in the normaliser.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import torch
from torch import Tensor, nn

from bitvgg_golden.errors import require

from ..nn import CFARDropout, DropConnect, MedianDropout, QuantConv2d, Quantizer, QuantLinear, StandardDropout
from ..nn.layers import QuantWeights, straight_through
from .int8.activation import Window, normalized_codes
from .int8.convolution import Codes, Stepping, convolve, is_picture
from .normalizer import Normalizer
from .plan import MEAN_BITS, UnitPlan, plan_units
from .recipe import Dropout, Network, NormalizationKind

PIXEL_CENTRE = 128
PIXEL_DEVIATION = 64.0
SCORE_GAIN = 2.0

NodeDropout = CFARDropout | MedianDropout | StandardDropout


class WeightedUnit(nn.Module):
    """What training moves."""

    weights: QuantWeights
    normalizer: Normalizer


class UnitNetwork(nn.Module, ABC):
    """What the training loop needs of a network. It takes pixels (N, H, W, C), 0 to 255."""

    input_shape: tuple[int, ...]
    layers: Sequence[WeightedUnit]

    @property
    def weights(self) -> list[Tensor]:
        return [layer.weights.weight for layer in self.layers]

    @abstractmethod
    def integer_kernels(self) -> AbstractContextManager[None]:
        """Meanwhile the integer kernels compute each convolution of whole weights and evenly spaced codes."""


class Unit(WeightedUnit):
    """Weighted sums, normalisation, a hidden layer's quantizer, and any shortcut and pool.

    Pooling before normalisation quarters the latter's work, and exports exactly: a channel
    with a negative scale pools its codes by minimum.
    """

    def __init__(self, plan: UnitPlan, normalization: NormalizationKind, input_gain: float) -> None:
        super().__init__()
        self.plan, self.weights = plan, _weights(plan)
        self.quantizer = None if plan.bits is None else Quantizer(plan.bits, 1, rounding="down")
        gain, offset = gain_and_offset(self.quantizer)
        self.normalizer = Normalizer(
            normalization,
            channels=plan.weight_shape[0],
            variance=input_gain**2 * (1 if self.weights.scaled else math.prod(plan.weight_shape[1:])),
            gain=gain,
            # A shortcut's codes already lie about the offset.
            offset=0.5 if plan.shortcut else offset,
        )
        self.branch: nn.Module = nn.Identity()
        if plan.shortcut and plan.bits == 8:  # No code holds the whole range of these sums.
            self.branch = Quantizer(8, 1, signed=True, rounding="down")
        self.means: Quantizer | None = None
        if self.quantizer and plan.pool == "global":
            self.means = Quantizer(MEAN_BITS, self.quantizer.top_code / (2**MEAN_BITS - 1))
        self.node_dropout: NodeDropout | None = None
        # While set, the input is these codes, and the integer kernels compute the sums.
        self.input_codes: Codes | None = None

    @property
    def output_step(self) -> float | None:
        """What the codes come out multiplied by, if that is the same for all."""
        step, dropout = self.means.step if self.means else 1.0, self.node_dropout
        if dropout is None or not self.training:
            return step
        return None if getattr(dropout, "rescale", None) == "node" else step / dropout.keep

    def sums(self, x: Tensor) -> Tensor:
        if self.input_codes:
            whole, window, steps = self._integer_operands(self.input_codes)
            sums = convolve(x, whole, *window)
            return sums * steps.transpose(0, 1) if self.weights.scaled else sums
        sums = self.weights(x if self.plan.is_conv else x.movedim(1, -1).flatten(1))
        return sums if self.plan.shortcut else self._pooled(sums)

    def levels(self, x: Tensor) -> Tensor:
        """The quantizer's input."""
        levels = self.normalizer(self.sums(x))
        return self._pooled(self.branch(levels) + x) if self.plan.shortcut else levels

    def codes(self, levels: Tensor) -> Tensor:
        assert self.quantizer
        return self._finished(self.quantizer(levels), levels)

    def forward(self, x: Tensor) -> Tensor:
        if self.quantizer is None:
            return self.normalizer(self.sums(x).to(self.normalizer.scale.dtype))
        by_batch = self.training and self.normalizer.kind in ("batch", "whiten")
        adds_plainly = isinstance(self.branch, nn.Identity) and self.plan.pool != "max"
        if self.input_codes and by_batch and (adds_plainly or not self.plan.shortcut):
            judged = isinstance(self.node_dropout, CFARDropout | MedianDropout)
            operands = self._integer_operands(self.input_codes)
            return self._finished(
                *normalized_codes(x, *operands, self.normalizer, self.quantizer, judged, self.plan.shortcut)
            )
        return self.codes(self.levels(x))

    def _finished(self, codes: Tensor, levels: Tensor | None) -> Tensor:
        if self.means:
            codes = levels = self.means(codes.to(self.normalizer.scale.dtype).mean((2, 3), keepdim=True))
        return codes if self.node_dropout is None else self.node_dropout(codes, levels)

    def _integer_operands(self, codes: Codes) -> tuple[Tensor, Window, Tensor]:
        pool = self.plan.pool_size if self.plan.pool == "max" and not self.plan.shortcut else (1, 1)
        whole, steps = self.weights.integer_weights()
        latent = self.weights.weight / steps if self.weights.scaled else self.weights.weight
        return straight_through(latent, whole), (codes, Stepping(self.plan.stride, pool)), steps

    def _pooled(self, x: Tensor) -> Tensor:
        return nn.functional.max_pool2d(x, list(self.plan.pool_size)) if self.plan.pool == "max" else x


class Units(UnitNetwork):
    """A recipe's units. A subclass says how they are joined."""

    layers: list[Unit]

    def __init__(
        self,
        plans: Sequence[UnitPlan],
        normalization: NormalizationKind,
        dropout: Dropout,
        input_shape: tuple[int, ...],
    ) -> None:
        super().__init__()
        self.input_shape = input_shape
        self.layers = list(_units(plans, normalization))
        self.stack = nn.Sequential(*self.layers)
        for reader, nodes in attach_dropout(self.layers, dropout).items():
            self.layers[reader - 1].node_dropout = nodes

    @contextmanager
    def integer_kernels(self) -> Iterator[None]:
        for number, layer in enumerate(self.layers):
            drops_weights = self.training and isinstance(layer.weights.weight_dropout, DropConnect)
            if layer.plan.is_conv and layer.plan.weight_bits and not drops_weights:
                layer.input_codes = (
                    _shared_codes(self.sources(number)) if number else Codes(zero=PIXEL_CENTRE)
                )
        try:
            yield
        finally:
            for layer in self.layers:
                layer.input_codes = None

    def sources(self, number: int) -> list[Unit]:
        """The units that a later one reads."""
        return [self.layers[number - 1]]

    def centred(self, pixels: Tensor) -> Tensor:
        """The first layer's input, (N, C, H, W). The integer kernels centre a picture themselves."""
        if not (self.layers[0].input_codes and is_picture(pixels)):
            pixels = pixels.to(self.weights[0].dtype, copy=True).sub_(PIXEL_CENTRE)
        return pixels.permute(0, 3, 1, 2)


class VGG(Units):
    """Maps pixels to class scores."""

    def __init__(
        self, network: Network, dropout: Dropout, input_shape: tuple[int, ...], classes: int
    ) -> None:
        plans = plan_units(network, input_shape, classes)
        super().__init__(plans, network.normalization, dropout, input_shape)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.stack(self.centred(pixels))


def _shared_codes(sources: list[Unit]) -> Codes | None:
    steps = {source.output_step for source in sources}
    step = steps.pop()
    return Codes(step) if step and not steps else None


def _weights(plan: UnitPlan) -> QuantWeights:
    shape, bits = plan.weight_shape, plan.weight_bits
    # On "meta", PyTorch's own initialisation draws no random numbers.
    options = {"bias": False, "device": "meta"}
    layer: QuantWeights
    if plan.is_conv:
        window = (shape[1:3], plan.stride, plan.padding)
        layer = QuantConv2d(shape[-1], shape[0], *window, weight_bits=bits, scaled=bits != 1, **options)
    else:
        layer = QuantLinear(shape[-1], shape[0], weight_bits=bits, scaled=bits != 1, **options)
    # The channels come last in memory.
    layer.weight = nn.Parameter((torch.randn(shape) / math.sqrt(math.prod(shape[1:]))).movedim(-1, 1))
    return layer


def gain_and_offset(quantizer: Quantizer | None) -> tuple[float, float]:
    """The code is `floor(gain * y + offset)` for a normalised value y."""
    if quantizer is None:
        return SCORE_GAIN, 0.0
    return (0.6, 1.0) if quantizer.bits == 1 else (0.4 * quantizer.top_code, quantizer.top_code / 6 + 0.5)


def _units(plans: Sequence[UnitPlan], normalization: NormalizationKind) -> Iterator[Unit]:
    input_gain = PIXEL_DEVIATION
    for plan in plans:
        yield (unit := Unit(plan, normalization, input_gain))
        input_gain = unit.normalizer.gain


def attach_dropout(layers: Sequence[WeightedUnit], dropout: Dropout) -> dict[int, NodeDropout]:
    """Gives the weights theirs. Returns the dropout of nodes, by the place of the layer that reads them."""
    first, hidden = dropout.first_layer, len(layers) - 1
    require((first or 0) <= hidden, f"dropout.first_layer is {first}, but there are {hidden} hidden layers")
    nodes: dict[int, NodeDropout] = {}
    for place in range(first or max(1, hidden // 2), len(layers)):
        weights = layers[place].weights
        keep = dropout.keep if isinstance(weights, QuantConv2d) else dropout.dense_keep
        if dropout.kind == "cfar":
            nodes[place] = CFARDropout(keep, dropout.alpha, dropout.gamma, dropout.rescale)
        elif dropout.kind == "median":
            nodes[place] = MedianDropout(keep, dropout.gamma, dropout.rescale)
        elif dropout.kind == "standard":
            nodes[place] = StandardDropout(keep)
        elif dropout.kind == "dropconnect":
            weights.weight_dropout = DropConnect(keep)
    return nodes
