import pytest

from bitvgg_hls.config import CONFIGS
from bitvgg_sim.design import Design
from bitvgg_sim.synthesis import BUDGETS, Area, Synthesis, synthesize


@pytest.mark.parametrize("name", ["full", "compact"])
def test_the_design_fits(name):
    config = CONFIGS[name]
    result = synthesize(Design(config))
    assert result.excesses(BUDGETS[name]) == []
    # A design that had been optimised away would fit too.
    assert result.total.bram36 * 36 * 1024 >= config.tile_bits * config.weight_depth
    assert result.total.dsp == 2 * config.lanes
    assert result.blocks["conv_core"].lut > config.tile_bits
    assert any(cell == "CARRY4" or cell.startswith(("RAM", "DSP")) for _, cell, _ in result.critical_path)


def test_each_excess_is_named():
    result = Synthesis(Area(lut=42_561, ff=85_120, bram36=138.5), {}, 4.01, [], "")
    assert result.excesses(BUDGETS["full"]) == [
        "lut is 42561, over 42560",
        "bram36 is 138.5, over 138",
        "logic_delay_ns is 4.01, over 4",
    ]
