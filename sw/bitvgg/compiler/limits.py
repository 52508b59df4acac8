"""Each limit of the engine in words, which serve both its refusal and the manual's table."""

from dataclasses import dataclass

from bitvgg_golden.errors import require
from bitvgg_golden.weights import GREATEST_WEIGHT
from bitvgg_target import limits
from bitvgg_target.cores import WIDE_FACTOR_BITS


@dataclass(frozen=True)
class Limit:
    subject: str
    words: str

    def problem(self, found: str) -> str:
        return f"{found}; the limit is {self.words}"

    def require(self, holds: object, found: str) -> None:
        require(holds, self.problem(found))


def _signed(allowed: range) -> str:
    power = allowed.stop.bit_length() - 1
    return f"from -2^{power} to 2^{power} - 1"


LIMITS = (
    LAYERS := Limit("Layers", f"{limits.MAX_LAYERS}"),
    PIXELS := Limit(
        "Pixels of any map, the input too",
        f"{limits.MAX_SIDE}×{limits.MAX_SIDE}, or one row of {limits.MAX_SIGNAL:,}",
    ),
    CHANNELS := Limit("Channels, classes", f"{limits.MAX_CHANNELS}"),
    DENSE_INPUTS := Limit("Inputs of a fully connected layer", f"{limits.MAX_DENSE_INPUTS}"),
    KERNEL := Limit("A convolution's kernel", f"{limits.MAX_KERNEL}×{limits.MAX_KERNEL}"),
    STRIDE := Limit("Its stride", f"{limits.MAX_STRIDE}"),
    PADDING := Limit("Its padding", f"{limits.MAX_KERNEL}"),
    POOL_SIDE := Limit("A pool's window and stride, except in a global average", f"{limits.MAX_POOL_SIDE}"),
    POOL_WINDOW := Limit("A max pool's window", "what the banks hold, so pool in two steps"),
    UPSAMPLING := Limit("Factor of upsampling", f"{limits.MAX_UPSAMPLING}"),
    PATTERNS := Limit("Patterns in which a resize or a reshape reads its pixels", f"{limits.MAX_PATTERNS:,}"),
    FACTORS := Limit("Factors of an addition, an average or a resize", f"{WIDE_FACTOR_BITS} signed bits"),
    SCORE_FACTORS := Limit("The same where it gives scores", f"±{GREATEST_WEIGHT}"),
    PRODUCT_BITS := Limit("Results of a product of maps", "codes of 8 bits"),
    SUMS := Limit("Sums", f"{limits.ACCUMULATOR_BITS} bits"),
    SUM_SPAN := Limit(
        "Sums over which a channel's code changes",
        f"a span of 2^{limits.SUM_BITS}, or more if it is a division by a power of two",
    ),
    SHIFT := Limit("A requantizer's shift", f"{limits.SHIFTS[-1]}, or {limits.SHIFTS[0]} for scores"),
    MULTIPLIER := Limit(
        f"Its multiplier, scaled up to the next shift of {limits.SHIFTS[0]}, {limits.SHIFTS[1]}…",
        _signed(limits.MULTIPLIERS),
    ),
    ADDEND := Limit("Its addend, likewise", _signed(limits.ADDENDS)),
    DROP := Limit(
        "Its drop, likewise",
        f"a multiple of 2^{limits.DROPS.step.bit_length() - 1} below 2^{limits.DROPS.stop.bit_length() - 1}",
    ),
    MAP_BYTES := Limit("All maps of one image, as stored", f"{limits.MAX_MAP_BYTES >> 20} MiB"),
    WEIGHT_BYTES := Limit("Weights, as stored", f"{limits.MAX_CONSTANT_BYTES >> 20} MiB"),
)
