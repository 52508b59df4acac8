// Carries out COMPUTE instructions, one at a time:
//
//     walker -> conv core -> pool core -> result writer -> map banks, DDR
//        ^---------------- credits -------------'
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_compute_unit (
    input  wire                               clk,
    input  wire                               rst,
    input  wire                               start,
    input  wire [      `INSTRUCTION_BITS-1:0] instruction,
    input  wire [                       31:7] store_base,
    input  wire [                       31:7] store_size,
    input  wire                               loading,
    input  wire [                        8:0] rows_loaded,
    output wire                               busy,
    output wire                               step_valid,
    output wire                               out_of_bounds,
    output wire [`TAPS*`MAP_ADDRESS_BITS-1:0] map_addresses,
    input  wire [       `TAPS*`WORD_BITS-1:0] map_words,
    output wire                               weight_read_valid,
    output wire [      `WEIGHT_READ_BITS-1:0] weight_read,
    input  wire [             `TILE_BITS-1:0] weight_tile,
    input  wire [        `PARAMETER_BITS-1:0] parameters,
    output wire [                  `TAPS-1:0] result_banks,
    input  wire                               result_ready,
    output wire [      `MAP_ADDRESS_BITS-1:0] result_address,
    output wire [             `WORD_BITS-1:0] result_word,
    output wire                               store_word_valid,
    input  wire                               store_word_ready,
    output wire                               store_valid,
    input  wire                               store_ready,
    output wire [                       31:3] store_address,
    output wire [                        3:0] store_last_beat
);
  wire codes_valid, result_valid, result_taken, unused_codes_ready;
  wire [`STEP_BITS-1:0] step;
  wire [`CODES_BITS-1:0] codes;
  wire [4*`WORD_BITS-1:0] result;

  bitvgg_walker walker (
      .clk         (clk),
      .rst         (rst),
      .start       (start),
      .instruction (instruction),
      .loading     (loading),
      .rows_loaded (rows_loaded),
      .result_taken(result_taken),
      .step_valid  (step_valid),
      .step        (step)
  );

  bitvgg_conv_core conv (
      .clk              (clk),
      .rst              (rst),
      .step_valid       (step_valid),
      .step             (step),
      .map_addresses    (map_addresses),
      .map_words        (map_words),
      .weight_read_valid(weight_read_valid),
      .weight_read      (weight_read),
      .weight_tile      (weight_tile),
      .parameters       (parameters),
      .codes_valid      (codes_valid),
      .codes            (codes)
  );

  bitvgg_pool pool (
      .clk                (clk),
      .rst                (rst),
      .pool__codes_tvalid (codes_valid),
      .pool__codes_tready (unused_codes_ready),
      .pool__codes_tdata  (codes),
      .pool__result_tvalid(result_valid),
      .pool__result_tready(1'b1),
      .pool__result_tdata (result)
  );

  bitvgg_result_writer writer (
      .clk              (clk),
      .rst              (rst),
      .start            (start),
      .instruction      (instruction),
      .base             (store_base),
      .size             (store_size),
      .busy             (busy),
      .out_of_bounds    (out_of_bounds),
      .result_valid     (result_valid),
      .result           (result),
      .result_taken     (result_taken),
      .map_banks        (result_banks),
      .map_ready        (result_ready),
      .map_address      (result_address),
      .word             (result_word),
      .word_valid       (store_word_valid),
      .word_ready       (store_word_ready),
      .request_valid    (store_valid),
      .request_ready    (store_ready),
      .request_address  (store_address),
      .request_last_beat(store_last_beat)
  );
endmodule

`default_nettype wire
