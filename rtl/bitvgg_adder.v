// Adds a residual to a STORE's results, a quarter of a group a cycle, and queues the sums as map words.
// Nothing can stall the arithmetic, so a quarter goes in only when its word will have room.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_adder (
    input  wire                      clk,
    input  wire                      rst,
    input  wire                      start,
    input  wire [`ADDITION_BITS-1:0] addition,        // steady until the last sum is taken
    input  wire                      result_valid,    // its residual's words are always there before it
    input  wire [               1:0] quarter,
    input  wire [    `WORD_BITS-1:0] results,         // that quarter's
    output wire                      quarter_taken,
    output wire                      last_quarter,
    input  wire [    `WORD_BITS+1:0] residual,        // as the reader gives it
    output wire                      residual_taken,
    output wire                      sum_valid,
    output wire [    `WORD_BITS-1:0] sum,
    input  wire                      sum_taken
);
  localparam INDEX_BITS = $clog2(`QUEUED_SUMS);

  reg active;
  reg [INDEX_BITS:0] sums_owed;
  reg [`ADD_LATENCY:1] valid, ends_sum;
  reg [`WORD_BITS-1:0] gathered;

  wire unused_room;
  wire [`WORD_BITS-1:0] codes, next_gathered;
  wire [`FINISH_BITS-1:0] finish = addition[`ADDITION_FINISH];
  wire [1:0] sum_bits_log2 = finish[`FINISH_BITS_LOG2], residual_bits_log2 = addition[`ADDITION_RESIDUAL_BITS_LOG2];
  wire ends_block = residual[`WORD_BITS+1], ends_pixel = residual[`WORD_BITS];

  // A word holds one quarter of bytes, two of nibbles or four of digits.
  wire ends_residual = &(quarter | {residual_bits_log2[1], &residual_bits_log2});
  wire promises = quarter_taken && &(quarter | {sum_bits_log2[1], &sum_bits_log2});

  assign quarter_taken = active && result_valid && !sums_owed[INDEX_BITS];
  assign last_quarter = quarter == addition[`ADDITION_LAST_QUARTER];
  // A residual with fewer channels keeps its last word until the result ends.
  assign residual_taken = quarter_taken && (last_quarter || (ends_residual && !ends_pixel));

  bitvgg_add add (
      .clk      (clk),
      .results  (results),
      .residuals(residual[`WORD_BITS-1:0]),
      .quarter  (quarter),
      .how      (addition),
      .out      (codes)
  );

  bitvgg_gather gather (
      .word     (gathered),
      .codes    (codes),
      .bits_log2(sum_bits_log2),
      .out      (next_gathered)
  );

  bitvgg_fifo #(
      .WIDTH(`WORD_BITS),
      .DEPTH(`QUEUED_SUMS)
  ) sums (
      .clk      (clk),
      .rst      (rst),
      .in_valid (ends_sum[`ADD_LATENCY]),
      .in_ready (unused_room),
      .in_data  (next_gathered),
      .out_valid(sum_valid),
      .out_ready(sum_taken),
      .out_data (sum)
  );

  always @(posedge clk) begin
    if (valid[`ADD_LATENCY]) gathered <= next_gathered;

    if (rst) begin
      {active, sums_owed, valid, ends_sum} <= 0;
    end else begin
      active <= start || (active && !(residual_taken && ends_block));
      valid <= {valid[`ADD_LATENCY-1:1], quarter_taken};
      ends_sum <= {ends_sum[`ADD_LATENCY-1:1], promises};
      if (promises != sum_taken) sums_owed <= promises ? sums_owed + 1'b1 : sums_owed - 1'b1;
    end
  end

  wire unused_fields = &finish;
endmodule

`default_nettype wire
