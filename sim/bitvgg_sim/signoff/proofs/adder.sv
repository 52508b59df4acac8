// The adder takes quarters from its start until its block ends, a residual's word when its codes are used up,
// and gives a word for each that the quarters fill. It waits only when its queue could overflow.
`include "bitvgg_defs.vh"

// The arithmetic has a proof of its own.
module bitvgg_add (
    input  wire                      clk,
    input  wire [    `WORD_BITS-1:0] results, residuals,
    input  wire [               1:0] quarter,
    input  wire [`ADDITION_BITS-1:0] how,
    output wire [    `WORD_BITS-1:0] out
);
  assign out = 0;
endmodule

module adder_proof (
    input wire                  clk, reset, start, result_valid, sum_taken,
    input wire [`WORD_BITS-1:0] results,
    input wire [`WORD_BITS+1:0] residual,
    input wire [           5:0] any_fields
);
  wire rst, quarter_taken, last_quarter, residual_taken, sum_valid;
  wire [1:0] read_log2, made_log2, last;
  wire [`WORD_BITS-1:0] sum;
  reg [`FINISH_BITS-1:0] finish;
  reg [`ADDITION_BITS-1:0] addition;
  reg [1:0] quarter;

  always @* begin
    {finish, addition} = 0;
    finish[`FINISH_BITS_LOG2] = made_log2;
    addition[`ADDITION_FINISH] = finish;
    {addition[`ADDITION_RESIDUAL_BITS_LOG2], addition[`ADDITION_LAST_QUARTER]} = {read_log2, last};
  end

  proof_reset resets (clk, reset, rst);
  proof_constant #(6) fields (clk, any_fields, {read_log2, made_log2, last});
  bitvgg_adder adder (.*);

  function ends_word(input [1:0] bits_log2);
    ends_word = 3'(quarter + 1'b1 << bits_log2) == 0;
  endfunction

  reg adding;
  reg [`ADD_LATENCY:1] coming;
  reg [2:0] queued, owed;

  wire fills_word = quarter_taken && ends_word(made_log2);

  always @(posedge clk) begin
    adding <= !rst && (start || (adding && !(residual_taken && residual[`WORD_BITS+1])));
    quarter <= rst || (quarter_taken && last_quarter) ? 0 : quarter + quarter_taken;
    coming <= rst ? 0 : {coming[`ADD_LATENCY-1:1], fills_word};
    queued <= rst ? 0 : queued + coming[`ADD_LATENCY] - sum_taken;
    owed <= rst ? 0 : owed + fills_word - sum_taken;
  end

  always @* begin
    assume (read_log2 != 0 && made_log2 != 0);
    only_sums_are_taken: assume (!sum_taken || sum_valid);
    if (!rst) begin
      waits_exactly_when_it_must: assert (quarter_taken == (adding && result_valid && owed < `QUEUED_SUMS));
      loses_no_sum: assert (sum_valid == (queued != 0));
      uses_up_each_word: assert (
          residual_taken == (quarter_taken && (quarter == last || (ends_word(read_log2) && !residual[`WORD_BITS]))));
      fills: cover (queued == `QUEUED_SUMS);
      keeps_a_last_word: cover (quarter_taken && !residual_taken && ends_word(read_log2));
    end
  end
endmodule
