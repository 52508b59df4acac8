"""Where each processor keeps its fabric clocks: in its registers, and in an overlay's description."""

from dataclasses import dataclass

import numpy as np

from bitvgg_golden.maps import Array

_BOOT_DIVISOR = 10
_FIRST_DIVISOR_BIT = 8


@dataclass(frozen=True)
class ClockRegisters:
    """The first of `blocks` holds the PLL and the clocks; pynq maps the others too.

    `parameters` name a clock's enable and its two divisors. pynq takes `reference_mhz` as given.
    """

    blocks: tuple[int, ...]
    pll_offset: int
    multiplier_bit: int
    reference_mhz: float
    clock_offsets: range
    second_divisor_bit: int
    parameters: tuple[str, str, str]

    def at_boot(self, pll_mhz: float) -> dict[int, Array]:
        """The words of each block, by its address."""
        blocks = {address: np.zeros(0x200 // 4, np.uint32) for address in self.blocks}
        words = blocks[self.blocks[0]]
        words[self.pll_offset // 4] = round(pll_mhz / self.reference_mhz) << self.multiplier_bit
        for offset in self.clock_offsets:
            words[offset // 4] = 1 << self.second_divisor_bit | _BOOT_DIVISOR << _FIRST_DIVISOR_BIT
        return blocks

    def divisor(self, blocks: dict[int, Array]) -> int:
        """Of the first fabric clock, as it is set now."""
        control = int(blocks[self.blocks[0]][self.clock_offsets[0] // 4])
        return (control >> _FIRST_DIVISOR_BIT & 63) * (control >> self.second_divisor_bit & 63)


CLOCK_REGISTERS = {
    "zynq-7000": ClockRegisters(
        blocks=(0xF800_0000,),
        pll_offset=0x108,
        multiplier_bit=12,
        reference_mhz=50,
        clock_offsets=range(0x170, 0x1B0, 0x10),
        second_divisor_bit=20,
        parameters=(
            "PCW_FPGA_FCLK{}_ENABLE",
            "PCW_FCLK{}_PERIPHERAL_DIVISOR0",
            "PCW_FCLK{}_PERIPHERAL_DIVISOR1",
        ),
    ),
    "zynq-ultrascale": ClockRegisters(
        blocks=(0xFF5E_0000, 0xFD1A_0000),
        pll_offset=0x20,
        multiplier_bit=8,
        reference_mhz=33.333,
        clock_offsets=range(0xC0, 0xD0, 4),
        second_divisor_bit=16,
        parameters=(
            "PSU__FPGA_PL{}_ENABLE",
            "PSU__CRL_APB__PL{}_REF_CTRL__DIVISOR0",
            "PSU__CRL_APB__PL{}_REF_CTRL__DIVISOR1",
        ),
    ),
}
