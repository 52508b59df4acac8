// The conv core: the two generated procs, wired to run free. It takes a step in any cycle, and nothing
// can stall it, so no ready signal crosses the array. Whoever sends a step must have room for its codes.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_conv_core (
    input  wire                               clk,
    input  wire                               rst,
    input  wire                               step_valid,
    input  wire [             `STEP_BITS-1:0] step,
    output wire [`TAPS*`MAP_ADDRESS_BITS-1:0] map_addresses,
    input  wire [       `TAPS*`WORD_BITS-1:0] map_words,          // one cycle after the addresses
    output wire                               weight_read_valid,
    output wire [      `WEIGHT_READ_BITS-1:0] weight_read,
    input  wire [             `TILE_BITS-1:0] weight_tile,        // one cycle after the read
    input  wire [        `PARAMETER_BITS-1:0] parameters,         // from two cycles after their read
    output wire                               codes_valid,
    output wire [            `CODES_BITS-1:0] codes
);
  wire sums_valid;
  wire [`SUMS_BITS-1:0] sums;
  wire [5:0] unused_handshakes;

  bitvgg_dot dot (
      .clk                    (clk),
      .rst                    (rst),
      .dot__step_tvalid       (step_valid),
      .dot__step_tready       (unused_handshakes[0]),
      .dot__step_tdata        (step),
      .dot__map_read_tvalid   (unused_handshakes[1]),
      .dot__map_read_tready   (1'b1),
      .dot__map_read_tdata    (map_addresses),
      .dot__map_words_tvalid  (1'b1),
      .dot__map_words_tready  (unused_handshakes[2]),
      .dot__map_words_tdata   (map_words),
      .dot__weight_read_tvalid(weight_read_valid),
      .dot__weight_read_tready(1'b1),
      .dot__weight_read_tdata (weight_read),
      .dot__weight_tile_tvalid(1'b1),
      .dot__weight_tile_tready(unused_handshakes[3]),
      .dot__weight_tile_tdata (weight_tile),
      .dot__sums_tvalid       (sums_valid),
      .dot__sums_tready       (1'b1),
      .dot__sums_tdata        (sums)
  );

  bitvgg_requantize requantize (
      .clk                          (clk),
      .rst                          (rst),
      .requantize__sums_tvalid      (sums_valid),
      .requantize__sums_tready      (unused_handshakes[4]),
      .requantize__sums_tdata       (sums),
      .requantize__parameters_tvalid(1'b1),
      .requantize__parameters_tready(unused_handshakes[5]),
      .requantize__parameters_tdata (parameters),
      .requantize__codes_tvalid     (codes_valid),
      .requantize__codes_tready     (1'b1),
      .requantize__codes_tdata      (codes)
  );
endmodule

`default_nettype wire
