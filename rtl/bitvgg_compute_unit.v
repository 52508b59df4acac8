// Carries out COMPUTE instructions, one at a time, and gives their results:
//
//     pacer -> walker -> conv core -> pool core -> results
//       ^------------------ credits -----------------'
//
// The residual reader shares the banks with the conv core.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_compute_unit (
    input  wire                               clk,
    input  wire                               rst,
    input  wire                               start,
    input  wire [          `COMPUTE_BITS-1:0] compute,
    input  wire [             `WALK_BITS-1:0] walk,
    input  wire [            `BLOCK_BITS-1:0] residual_block,
    output wire                               busy,
    output wire                               reading_residual,
    output wire                               step_valid,
    input  wire                               load_start,
    input  wire                               loading,
    input  wire                               row_loaded,
    output wire [`TAPS*`MAP_ADDRESS_BITS-1:0] map_addresses,
    input  wire [       `TAPS*`WORD_BITS-1:0] map_words,
    output wire                               weight_read_valid,
    output wire [   `WEIGHT_ADDRESS_BITS-1:0] weight_address,
    input  wire [             `TILE_BITS-1:0] weight_tile,
    output wire                               result_valid,
    output wire [           4*`WORD_BITS-1:0] result,
    input  wire                               result_taken,
    output wire [             `WORD_BITS+1:0] residual,
    input  wire                               residual_taken
);
  wire ready, is_written, is_ahead, row_done, result_made, codes_coming;
  wire reads_residual = compute[`COMPUTE_READS_RESIDUAL];
  wire [`TAPS*`MAP_ADDRESS_BITS-1:0] step_addresses;
  wire [`POSITION_BITS-1:0] position;
  wire [`STEP_CONTROL_BITS-1:0] step, coming_step;
  wire [`LANES*`CODE_BITS-1:0] codes;

  bitvgg_pacer pacer (
      .clk         (clk),
      .rst         (rst),
      .start       (start),
      .compute     (compute),
      .row_done    (row_done),
      .result_made (result_made),
      .result_taken(result_taken),
      .load_start  (load_start),
      .loading     (loading),
      .row_loaded  (row_loaded),
      .is_written  (is_written),
      .ready       (ready)
  );

  bitvgg_residual_reader reader (
      .clk           (clk),
      .rst           (rst),
      .start         (start && reads_residual),
      .block         (residual_block),
      .busy          (reading_residual),
      .may_read      (is_written && (!step_valid || step[`STEP_CONTROL_SAME_WORDS])),
      .is_ahead      (is_ahead),
      .result_made   (result_made && reads_residual),
      .step_addresses(step_addresses),
      .map_addresses (map_addresses),
      .map_words     (map_words),
      .residual      (residual),
      .residual_taken(residual_taken)
  );

  bitvgg_walker walker (
      .clk        (clk),
      .rst        (rst),
      .start      (start),
      .compute    (compute),
      .walk       (walk),
      .busy       (busy),
      .ready      (ready && (is_ahead || !reads_residual)),
      .row_done   (row_done),
      .result_made(result_made),
      .step_valid (step_valid),
      .position   (position),
      .step       (step)
  );

  bitvgg_conv_core conv (
      .clk              (clk),
      .rst              (rst),
      .step_valid       (step_valid),
      .position         (position),
      .step             (step),
      .map_addresses    (step_addresses),
      .map_words        (map_words),
      .weight_read_valid(weight_read_valid),
      .weight_address   (weight_address),
      .weight_tile      (weight_tile),
      .codes_coming     (codes_coming),
      .coming_step      (coming_step),
      .codes            (codes)
  );

  bitvgg_pool_core pool (
      .clk         (clk),
      .rst         (rst),
      .codes_coming(codes_coming),
      .coming_step (coming_step),
      .codes       (codes),
      .result_valid(result_valid),
      .result      (result)
  );
endmodule

`default_nettype wire
