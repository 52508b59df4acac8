// For any transfer at all, no burst crosses a multiple of 16 beats. The master's proofs assume that.
// It is busy from its start until its last burst is taken.
`include "bitvgg_defs.vh"

module bursts_proof (
    input wire                      clk, reset, start, ready,
    input wire [`TRANSFER_BITS-1:0] transfer
);
  wire rst, busy, valid, is_last;
  wire [`OFFSET_BITS:0] offset;
  wire [3:0] last_beat;
  wire [2:0] final_byte;

  proof_reset resets (clk, reset, rst);
  bitvgg_bursts bursts (.*);

  axi_channel_rules #(`OFFSET_BITS + 9) request (clk, rst, valid, ready, {offset, last_beat, final_byte, is_last});

  reg owes_bursts, restarted;

  always @(posedge clk) begin
    owes_bursts <= !rst && (start || (owes_bursts && !(valid && ready && is_last)));
    restarted <= !rst && (restarted || (start && owes_bursts));
  end

  always @* if (!rst) begin
    stays_within_16_beats: assert (!valid || offset[6:3] + last_beat < 16);
    wants_some_byte: assert (!valid || last_beat != 0 || offset[2:0] <= final_byte);
    busy_until_its_last_burst_is_taken: assert (restarted || busy == owes_bursts);
    longest: cover (valid && last_beat == 15);
    cut_short: cover (valid && offset[6:0] == 107 && last_beat == 2 && !is_last);
  end
endmodule
