// For any instruction at all, no burst crosses a multiple of 16 beats. The master's proofs assume that.
`include "bitvgg_defs.vh"

module bursts_proof (
    input wire                         clk, reset, start, ready,
    input wire [`INSTRUCTION_BITS-1:0] instruction
);
  wire rst, busy, valid;
  wire [`OFFSET_BITS:0] offset;
  wire [3:0] last_beat;

  proof_reset resets (clk, reset, rst);
  bitvgg_bursts bursts (.*);

  axi_channel_rules #(`OFFSET_BITS + 5) request (clk, rst, valid, ready, {offset, last_beat});

  always @* if (!rst) begin
    stays_within_16_beats: assert (!valid || offset[3:0] + last_beat < 16);
    longest: cover (valid && last_beat == 15);
    cut_short: cover (valid && offset[3:0] == 13 && last_beat == 2);
  end
endmodule
