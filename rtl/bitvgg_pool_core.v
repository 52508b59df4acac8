// The pool core: keeps each channel's best code until its window ends, then packs the group as map words.
//
//     coming    a b c d e          d and e each end a window
//     codes       a b c d e
//     result              m e      m is the best of a to d, channel by channel
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_pool_core (
    input  wire                         clk,
    input  wire                         rst,
    input  wire                         codes_coming,
    input  wire [`STEP_CONTROL_BITS-1:0] coming_step,
    input  wire [`LANES*`CODE_BITS-1:0] codes,
    output reg                          result_valid,
    output wire [     4*`WORD_BITS-1:0] result
);
  wire [`FINISH_BITS-1:0] finish = coming_step[`STEP_CONTROL_FINISH];
  wire counts = codes_coming && !coming_step[`STEP_CONTROL_SKIP_PADDING];
  wire ends = codes_coming && coming_step[`STEP_CONTROL_LAST_OF_POOL];

  reg empty, ending;
  reg [1:0] codes_bits_log2, result_bits_log2;
  wire [8*`LANES-1:0] pooled;

  always @(posedge clk) begin
    empty <= rst || ends || (empty && !counts);
    ending <= !rst && ends;
    result_valid <= !rst && ending;
    {result_bits_log2, codes_bits_log2} <= {codes_bits_log2, finish[`FINISH_BITS_LOG2]};
  end

  genvar l;
  generate
    for (l = 0; l < `LANES; l = l + 1) begin : lane
      wire offered, is_empty;
      wire [7:0] better;
      reg [7:0] best;

      bitvgg_copy #(2) control (clk, {counts, empty}, {offered, is_empty});

      bitvgg_pool pool (
          .best    (best),
          .offered (codes[l*`CODE_BITS+:`CODE_BITS]),
          .is_empty(is_empty),
          .out     (better)
      );

      always @(posedge clk) if (offered) best <= better;

      assign pooled[8*l+:8] = best;
    end
  endgenerate

  bitvgg_pack pack (
      .codes    (pooled),
      .bits_log2(result_bits_log2),
      .out      (result)
  );

  wire unused_fields = &{coming_step, finish};
endmodule

`default_nettype wire
