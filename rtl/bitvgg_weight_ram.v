// Weight RAM: a whole tile is read in one cycle, and written from a stream of bus beats.
//
// A tile is made of 72-bit columns, to fill every bit of a BRAM36. Beats come in runs of nine: the
// first holds the top bytes of the next eight columns, and each of the others the rest of one column.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_weight_ram (
    input  wire                            clk,
    input  wire                            fill_start,
    input  wire [`WEIGHT_ADDRESS_BITS-1:0] fill_address,  // the first tile, taken with `fill_start`
    input  wire                            fill_valid,
    input  wire [                    63:0] fill_beat,
    input  wire                            read_valid,
    input  wire [   `WEIGHT_READ_BITS-1:0] read,
    output reg  [          `TILE_BITS-1:0] tile,          // one cycle after the read
    output wire [     `PARAMETER_BITS-1:0] parameters     // the last tiles that were read as parameters
);
  localparam INDEX_BITS = $clog2(`WEIGHT_DEPTH);
  localparam COLUMNS = `TILE_BITS / `COLUMN_BITS;
  localparam COLUMN_INDEX_BITS = $clog2(COLUMNS);
  localparam KEPT_BITS = `PARAMETER_TILES * `TILE_BITS;

  reg expect_top_bytes;
  reg [63:0] top_bytes;
  reg [COLUMN_INDEX_BITS-1:0] fill_column;
  reg [INDEX_BITS-1:0] fill_index;

  always @(posedge clk) begin
    if (fill_start) begin
      expect_top_bytes <= 1'b1;
      fill_column <= 0;
      fill_index <= fill_address[INDEX_BITS-1:0];
    end else if (fill_valid && expect_top_bytes) begin
      expect_top_bytes <= 1'b0;
      top_bytes <= fill_beat;
    end else if (fill_valid) begin
      expect_top_bytes <= &fill_column[2:0];
      top_bytes <= top_bytes >> 8;
      {fill_index, fill_column} <= {fill_index, fill_column} + 1'b1;
    end
  end

  // Registered once more, because these reach every column across the chip.
  reg write;
  reg [COLUMN_INDEX_BITS-1:0] write_column;
  reg [INDEX_BITS-1:0] write_index;
  reg [`COLUMN_BITS-1:0] write_data;

  always @(posedge clk) begin
    write <= fill_valid && !expect_top_bytes;
    write_column <= fill_column;
    write_index <= fill_index;
    write_data <= {top_bytes[7:0], fill_beat};
  end

  wire [`WEIGHT_ADDRESS_BITS-1:0] read_address = read[`WEIGHT_READ_ADDRESS];

  genvar c;
  generate
    for (c = 0; c < COLUMNS; c = c + 1) begin : column
      // The compiler never lets a tile be replaced while it is in use.
      (* ram_style = "block", no_rw_check *) reg [`COLUMN_BITS-1:0] words[0:`WEIGHT_DEPTH-1];

      always @(posedge clk) begin
        if (write && write_column == c) words[write_index] <= write_data;
        if (read_valid) tile[c*`COLUMN_BITS+:`COLUMN_BITS] <= words[read_address[INDEX_BITS-1:0]];
      end
    end
  endgenerate

  reg keep_tile;
  reg [KEPT_BITS-1:0] kept;
  wire [KEPT_BITS+`TILE_BITS-1:0] shifted = {tile, kept};

  always @(posedge clk) begin
    keep_tile <= read_valid && read[`WEIGHT_READ_IS_PARAMETERS];
    if (keep_tile) kept <= shifted[`TILE_BITS+:KEPT_BITS];
  end

  assign parameters = kept[`PARAMETER_BITS-1:0];

  wire unused_bits = &{fill_address, read_address, shifted[`TILE_BITS-1:0]};
endmodule

`default_nettype wire
