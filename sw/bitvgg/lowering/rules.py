"""What the lowering cannot do. A rule's words are both its refusal and its line in docs/operators.md."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from .refusals import Refusal


class Family(Enum):
    """A row of the manual's table. Each front end files its operators under these."""

    CONVOLUTION = "Convolution"
    TRANSPOSED_CONVOLUTION = "Transposed convolution"
    DENSE = "Fully connected"
    QUANTIZER = "Quantizers"
    ARITHMETIC = "Arithmetic, with constants or between maps"
    FUNCTION = "Functions of one value"
    POOL = "Pools and reductions"
    RESIZE = "Resizing"
    PADDING = "Padding"
    CONCATENATION = "Concatenation"
    LAYOUT = "Slices and layout"
    OUTPUT = "Outputs"
    STATE = "Recurrence"


@dataclass(frozen=True)
class Rule:
    """Unless it `is_limit` of the engine, it shows a fault in the network, which no tail gets round."""

    family: Family
    problem: str
    advice: str
    is_limit: bool = True

    def refusal(self, label: str = "") -> Refusal:
        """With no label, it falls to the node that is being read."""
        return Refusal(label, self.problem, self.advice, self.is_limit)

    def check(self, holds: object, label: str = "") -> None:
        if not holds:
            raise self.refusal(label)


WHOLE_WEIGHTS = Rule(
    Family.CONVOLUTION,
    "its weights are not integers of at most 8 bits, times one scale for each output channel",
    "quantize them, or import the network with no quantizer at all, which --data or --inputs then quantize",
)
CONSTANT_WEIGHTS = Rule(Family.CONVOLUTION, "its weights or sizes depend on the data", "make them constants")
ONE_SCALE = Rule(
    Family.CONVOLUTION,
    "its input channels have different scales, which its weights cannot absorb",
    "put one quantizer with one scale in front of it; to import an input that has none, give --inputs",
)
PLAIN_TRANSPOSED = Rule(Family.TRANSPOSED_CONVOLUTION, "it is dilated", "upsample, and then convolve")
QUANTIZED = Rule(
    Family.QUANTIZER,
    "its output is not quantized before the next layer reads it",
    "put a quantizer of at most 8 bits after it, or after its normalisation and activation",
)
QUANTIZED_INPUT = Rule(
    Family.QUANTIZER,
    "the input does not pass one quantizer, of at most 256 even levels, before anything else reads it",
    "quantize it first, to 8 bits or fewer",
)
EVEN_STEPS = Rule(
    Family.QUANTIZER,
    "it gives a wide sum uneven steps, by a curve, free thresholds or rounding towards or away from zero",
    "put an even quantizer of 8 bits ahead of it, and it becomes a table",
)
EXACT_ROUNDING = Rule(
    Family.QUANTIZER,
    "no requantizer of the engine rounds as it does",
    "quantize the network again with other samples, which changes the scales",
)
FINITE = Rule(
    Family.QUANTIZER, "one of its numbers is not finite", "check the training for overflow", is_limit=False
)
TWO_CODES = Rule(
    Family.QUANTIZER, "the clamp ahead of it leaves a single code", "widen the clamp", is_limit=False
)
CHANNEL_CONSTANTS = Rule(
    Family.ARITHMETIC, "its constants differ from pixel to pixel", "use one value, or one for each channel"
)
SIMPLE_RATIOS = Rule(
    Family.ARITHMETIC,
    "it sums values whose scales are in no simple ratio, where the source is exact",
    "put a signed quantizer of 8 bits after the scaling",
)
NARROW_SHORTCUT = Rule(
    Family.ARITHMETIC,
    "it adds the unquantized sums of two layers, or of one layer that would need more than 8 bits",
    "put a signed quantizer of 8 bits after each such layer, before the addition",
)
CONSTANT_DIVISOR = Rule(Family.ARITHMETIC, "it divides one map by another", "multiply by a gate instead")
ONE_ARGUMENT = Rule(
    Family.FUNCTION,
    "it is a function of two different maps, but no sum, product, or maximum or minimum on one scale",
    "build the network without it",
)
WITHIN_CHANNELS = Rule(
    Family.POOL, "it reduces across channels, or over part of an axis", "reduce over the rows and columns"
)
DENSE_WINDOW = Rule(Family.POOL, "its window is dilated", "use a dilation of 1")
TILING_WINDOWS = Rule(Family.POOL, "its adaptive windows do not divide the map", "give it a size that does")
NEAREST_OR_LINEAR = Rule(
    Family.RESIZE,
    "it resizes other than rows and columns, or neither by the nearest pixel nor bilinearly",
    "use one of those two, without antialiasing",
)
FEW_FRACTIONS = Rule(
    Family.RESIZE, "its pixels fall on more than 4,096 fractions of a pixel", "resize by a simpler ratio"
)
PAD_CODE = Rule(
    Family.PADDING,
    "its padding has no code among 256 even levels of its input",
    "quantize its input last, with a level at the padding's value, or pad with one of its levels",
)
VARYING_PARTS = Rule(
    Family.CONCATENATION, "it joins a constant to the data", "use a bias, or a convolution's own padding"
)
MATCHING_PARTS = Rule(
    Family.CONCATENATION,
    "it joins reshaped maps of different sizes",
    "join them before they are reshaped, or make each an output of its own",
)
SAME_SCALE = Rule(
    Family.CONCATENATION,
    "it joins rows or columns that are quantized differently",
    "give its inputs one quantizer",
)
ARRANGEMENT = Rule(
    Family.LAYOUT,
    "its input is a large map whose pixels and channels were mixed, other than by a pixel shuffle",
    "keep the channels on one axis, with at most two others",
)
ONE_SAMPLE = Rule(
    Family.LAYOUT, "it mixes the samples of a batch", "keep the batch as the first axis", is_limit=False
)
PLAIN_SCORES = Rule(
    Family.OUTPUT,
    "an unquantized output is clamped, pooled, rearranged or joined",
    "end the graph at the layer before it, or in a quantizer of at most 8 bits",
)
CHANNELS_AT_AN_END = Rule(
    Family.OUTPUT,
    "its output has its channels neither first nor last",
    "end the graph at the layer before it, and rearrange the output yourself",
)
CHANGING_OUTPUT = Rule(
    Family.OUTPUT,
    "its output cannot change, so nor can the network's",
    "look for weights or a scale of zero, or Brevitas's 1-bit QuantReLU, which is always +1",
    is_limit=False,
)
LAST_SOFTMAX = Rule(
    Family.OUTPUT, "a softmax or an argmax can only end the network", "make its input an output instead"
)
FEED_FORWARD = Rule(
    Family.STATE,
    "it keeps state from step to step, as LSTMs and streaming models do, and the engine is feed-forward",
    "no option of a converter changes that: it takes a network of convolutions over a whole window",
    is_limit=False,
)

RULES = [rule for rule in list(globals().values()) if isinstance(rule, Rule)]


def unknown_operation(label: str = "") -> Refusal:
    return Refusal(
        label, "the engine has no such operation", "use those that docs/operators.md lists", is_limit=True
    )
