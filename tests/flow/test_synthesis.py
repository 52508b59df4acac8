import pytest

from bitvgg_flow.design import Design
from bitvgg_flow.synthesis import Synthesis, synthesize
from bitvgg_target.board import Area, named_board
from bitvgg_target.config import CONFIGS

# `compact` leaves most of the default board to the user.
BUDGETS = {"full": named_board().budget, "compact": Area(lut=21_280, ff=42_560, bram36=69, dsp=100)}


@pytest.mark.signoff
@pytest.mark.parametrize("name", BUDGETS)
def test_the_design_fits(name):
    config = CONFIGS[name]
    result = synthesize(Design(config))
    assert result.excesses(BUDGETS[name]) == []
    assert result.total.lut <= 42_000 and result.logic_delay_ns <= 4 and 32 < result.max_fanout <= 256
    # A design that had been optimised away would fit too.
    assert result.total.bram36 * 36 * 1024 >= config.tile_bits * config.weight_depth
    # Three for each lane, nine for each channelwise sum, one for the shared lane, and two to locate a step.
    assert result.total.dsp == 3 * config.lanes + 9 * config.lanes // 4 + 3
    assert result.blocks["conv_core"].lut > config.tile_bits


def synthesize_top(folder, body):
    (folder / "generated" / "tiny").mkdir(parents=True)
    (folder / "generated" / "tiny" / "bitvgg_defs.vh").touch()
    (folder / "bitvgg_top.v").write_text(f"module bitvgg_top(input aclk, {body} endmodule")
    return synthesize(Design(CONFIGS["tiny"], folder))


@pytest.mark.parametrize(
    ("width", "expression", "slow_cell"), [(256, "a + b", "CARRY4"), (16, "(a * b ^ a) * b", "DSP48E1")]
)
def test_carry_and_dsp_delays_count(tmp_path, width, expression, slow_cell):
    ports = f"input [{width - 1}:0] b, output reg [{width - 1}:0] a);"
    result = synthesize_top(tmp_path, f"{ports} always @(posedge aclk) a <= {expression};")
    assert result.logic_delay_ns > 4
    assert slow_cell in [cell for _, cell, _ in result.critical_path]


def test_an_enable_counts_its_loads_and_the_clock_does_not(tmp_path):
    ports = "input enable, input [299:0] b, output reg [299:0] a);"
    result = synthesize_top(
        tmp_path, f"{ports} always @(posedge aclk) begin a <= b; if (!enable) a[256:0] <= a[256:0]; end"
    )
    assert result.widest_nets[0] == ("enable", 257)
    assert result.excesses(BUDGETS["full"]) == ["max_fanout is 257, over 256"]


@pytest.mark.parametrize(("board", "blocks"), [("pynq-z2", 4), ("kv260", 3)])
def test_the_7_series_rounds_a_depth_up_to_a_power_of_two(tmp_path, board, blocks):
    header = tmp_path / "generated/tiny/bitvgg_defs.vh"
    header.parent.mkdir(parents=True)
    header.write_text("`define WEIGHT_DEPTH 1536\n")
    (tmp_path / "bitvgg_top.v").write_text(
        """`include "bitvgg_defs.vh"
        module bitvgg_top(input aclk, input [10:0] to, from, input [71:0] b, output reg [71:0] a);
          (* ram_style = "block", no_rw_check *) reg [71:0] words[0:`WEIGHT_DEPTH-1];
          reg [71:0] read;
          always @(posedge aclk) begin words[to] <= b; read <= words[from]; a <= read ^ b; end
        endmodule"""
    )
    assert synthesize(Design(CONFIGS["tiny"], tmp_path), board).total.bram36 == blocks


def test_each_excess_is_named():
    result = Synthesis(Area(lut=42_001, ff=85_120, bram36=138.5), {}, 4.01, [], [("net", 256)], "")
    assert result.excesses(BUDGETS["full"]) == [
        "lut is 42001, over 42000",
        "bram36 is 138.5, over 138",
        "logic_delay_ns is 4.01, over 4",
    ]
