// Two cycles after a window ends, each lane's best code is in its place in the packed result.
`include "bitvgg_defs.vh"

module pool_core_proof (
    input wire                         clk, reset, codes_coming,
    input wire [`STEP_CONTROL_BITS-1:0] coming_step,
    input wire [`LANES*`CODE_BITS-1:0] codes
);
  wire rst, result_valid;
  wire [4*`WORD_BITS-1:0] result;

  proof_reset resets (clk, reset, rst);
  bitvgg_pool_core core (.*);

  wire [`FINISH_BITS-1:0] finish = coming_step[`STEP_CONTROL_FINISH];
  reg counts, ends, due, empty;
  reg [1:0] ending_bits_log2, bits_log2;

  always @(posedge clk) begin
    counts <= !rst && codes_coming && !coming_step[`STEP_CONTROL_SKIP_PADDING];
    ends <= !rst && codes_coming && coming_step[`STEP_CONTROL_LAST_OF_POOL];
    due <= !rst && ends;
    empty <= rst || ends || (empty && !counts);
    {bits_log2, ending_bits_log2} <= {ending_bits_log2, finish[`FINISH_BITS_LOG2]};
  end

  for (genvar l = 0; l < `LANES; l = l + 1) begin : lane
    wire [`CODE_BITS-1:0] offered = codes[l*`CODE_BITS+:`CODE_BITS];
    wire [7:0] code = offered[`CODE_CODE];
    reg [7:0] best;

    always @(posedge clk) begin
      if (counts && (empty || (offered[`CODE_MINIMUM] ? code < best : code > best))) best <= code;
    end

    always @* if (!rst && due) begin
      if (bits_log2 == 3) assert (result[8*l+:8] == best);
      if (bits_log2 == 2) assert (result[4*l+:4] == best[3:0]);
      if (bits_log2 == 1) assert (result[2*l+:2] == best[1:0]);
    end
  end

  always @* if (!rst) begin
    no_window_is_all_padding: assume (!ends || counts || !empty);
    one_result_for_each_window: assert (result_valid == due);
    results_in_a_row: cover (due && ends && codes_coming);
    ends_in_padding: cover (ends && !counts);
  end
endmodule
