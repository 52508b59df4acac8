// Holds the walker back until a step is safe: its words have been loaded and written, and its result
// has room. The conv core cannot stall, so all waiting happens here.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_pacer (
    input  wire                     clk,
    input  wire                     rst,
    input  wire                     start,
    input  wire [`COMPUTE_BITS-1:0] compute,
    input  wire                     row_done,
    input  wire                     result_made,
    input  wire                     result_taken,
    input  wire                     load_start,
    input  wire                     loading,
    input  wire                     row_loaded,
    output wire                     is_written,    // the earlier results that this row reads
    output wire                     ready
);
  localparam CREDIT_BITS = $clog2(`RESULT_CREDITS);
  localparam ROW_BITS = `COORDINATE_BITS + 1;

  reg [CREDIT_BITS:0] results_owed;
  reg [ROW_BITS-1:0] rows_loaded;
  reg following, first_row;
  // Both are signed, so that `ready` needs no comparison: the loaded rows to spare, and one less than the
  // earlier results still to wait for.
  reg [ROW_BITS-1:0] spare_rows;
  reg [7:0] awaited;

  wire has_credit = !results_owed[CREDIT_BITS];
  wire has_rows = !following || !spare_rows[ROW_BITS-1];

  assign is_written = awaited[7];
  assign ready = has_credit && has_rows && is_written;

  wire [7:0] unwritten = {2'd0, compute[`COMPUTE_UNWRITTEN]};
  wire [ROW_BITS-1:0] loaded_now = {{(ROW_BITS - 1) {1'b0}}, row_loaded};
  wire [ROW_BITS-1:0] rows_if_started = rows_loaded - {1'b0, compute[`COMPUTE_ROWS_NEEDED]} + loaded_now;
  wire [ROW_BITS-1:0] rows_if_done = spare_rows - {1'b0, compute[`COMPUTE_MORE_ROWS]} + loaded_now;
  // It stops far below zero, before it could wrap.
  wire [7:0] taken_now = {7'd0, result_taken && (start || awaited[7:6] != 2'b10)};
  wire [7:0] awaited_if_done = awaited + unwritten - taken_now;

  always @(posedge clk) begin
    if (rst) results_owed <= 0;
    else if (result_made != result_taken) results_owed <= result_made ? results_owed + 1'b1 : results_owed - 1'b1;

    rows_loaded <= load_start ? 0 : rows_loaded + loaded_now;
    // Once the followed load has ended, a later one must not be mistaken for it.
    following <= (start ? compute[`COMPUTE_ROWS_NEEDED] != 0 : following) && loading;
    spare_rows <= start ? rows_if_started : row_done ? rows_if_done : spare_rows + loaded_now;

    first_row <= start || (first_row && !row_done);
    if (start) awaited <= {2'd0, results_owed} + ~unwritten - taken_now;
    else awaited <= first_row && row_done ? awaited_if_done : awaited - taken_now;
  end

  wire unused_fields = &compute;
endmodule

`default_nettype wire
