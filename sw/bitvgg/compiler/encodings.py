"""The ways in which an operand's weights can become tiles and steps."""

from collections.abc import Iterator
from dataclasses import dataclass

from bitvgg_target.config import Config
from bitvgg_target.cores import NARROW_FACTOR_BITS, parameter_repeats_log2, parameter_tiles
from bitvgg_target.isa import PLACE_BITS, Arithmetic, Form
from bitvgg_target.layout import Layout, ceil_div

from .tasks import Operand

# The planes of a byte, which is what folded lanes and the steps by digit hold.
BYTE_PLANES = 8


@dataclass(frozen=True)
class Encoding:
    """A window of nine words takes so many `steps` and `tiles`. DDR holds one 2^`repeats_log2`th of a tile.

    The array's weights are stored plus `offset`, which leaves none negative, or else as their `signs`.
    """

    form: Form
    arithmetic: Arithmetic
    steps: int
    tiles: int
    repeats_log2: int
    pad_code: int
    offset: int = 0
    signs: bool = False
    folds: int = 1
    one_tile: bool = False

    @property
    def is_channelwise(self) -> bool:
        return self.arithmetic in (Arithmetic.CHANNELWISE, Arithmetic.PRODUCT)

    @property
    def planes_at_once(self) -> int:
        """That one lane takes in a step."""
        return 2 if self.form == Form.TRIPLE else 1

    @property
    def planes(self) -> int:
        return self.steps * self.planes_at_once * self.folds


def triple_digits(pad_code: int, offset: int) -> Encoding:
    return Encoding(Form.TRIPLE, Arithmetic.DIGITS, BYTE_PLANES // 2, 1, 0, pad_code, offset)


def on_dsps(operand: Operand, share: int, pad_code: int, quarters: int, config: Config) -> Encoding:
    """Only the first tap takes a wide factor, and a product needs the same code in the second."""
    least, greatest = (extreme * share for extreme in operand.extremes)
    is_wide = operand.kernel != (1, 1) and max(greatest, -1 - least).bit_length() >= NARROW_FACTOR_BITS
    return Encoding(
        Form.TRIPLE if operand.multiplies else Form.PIXEL if is_wide else Form.SQUARE,
        Arithmetic.PRODUCT if operand.multiplies else Arithmetic.CHANNELWISE,
        quarters,
        ceil_div(quarters * parameter_tiles(config), 4),
        parameter_repeats_log2(config),
        pad_code,
        one_tile=least == greatest and not pad_code,
    )


def on_the_array(
    operand: Operand, share: int, pad_code: int | None, source: Layout, fill: int, outputs: int
) -> Iterator[Encoding]:
    """For a group of so many `outputs`. Without padding there is no `pad_code`."""
    repeats_log2, plain_forms = source.bits.bit_length() - 2, (Form.SQUARE, Form.ROW, Form.PIXEL)
    # With signs, every input that is no part of the kernel must read one and the same code.
    is_constant = pad_code in (None, fill) or source.channels % source.word_channels == 0
    if operand.is_binary and operand.extremes[0] < 0 and is_constant:
        for form in plain_forms:
            yield Encoding(
                form,
                Arithmetic.PLANES,
                1,
                1,
                repeats_log2,
                fill if pad_code is None else pad_code,
                signs=True,
            )
        return

    offset = -min(operand.extremes[0] * share, 0)
    planes = max((max(operand.extremes[1] * share, 0) + offset).bit_length(), 1)
    if source.bits == planes == BYTE_PLANES:
        for form in plain_forms:
            yield Encoding(form, Arithmetic.DIGITS, BYTE_PLANES, 2, 0, pad_code or 0, offset)
        # With fewer outputs, folded planes take half of its steps.
        if 2 * outputs > source.lanes:
            yield triple_digits(pad_code or 0, offset)
    for folds in (1, 2, 4):
        if folds > 1 and (planes > BYTE_PLANES or outputs * folds > source.lanes):
            return
        for form in Form:
            steps = ceil_div(BYTE_PLANES // folds if folds > 1 else planes, 1 + (form == Form.TRIPLE))
            found = Encoding(
                form, Arithmetic.PLANES, steps, steps, repeats_log2, pad_code or 0, offset, folds=folds
            )
            # An offset needs two counts of the shared lane, unless it makes one of them worth nothing.
            if (steps > 1 or offset in (0, 2**found.planes - 1)) and found.planes <= PLACE_BITS:
                yield found
