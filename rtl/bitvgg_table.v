// Turns each byte of a word into a code, by its own 256 entries of one of TABLES tables. The entries are filled
// in order, each from a word that holds every byte's code. Nothing can be looked up meanwhile.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_table #(
    parameter TABLES = 1  // up to four
) (
    input  wire                  clk,
    input  wire                  fill_start,
    input  wire [           1:0] fill_table,  // the first to be filled
    input  wire                  fill_valid,
    input  wire [`WORD_BITS-1:0] fill_word,
    input  wire [           1:0] which,
    input  wire [`WORD_BITS-1:0] word,
    output wire [`WORD_BITS-1:0] codes        // in the same cycle
);
  localparam INDEX_BITS = $clog2(256 * TABLES);

  reg [9:0] fill_entry;

  always @(posedge clk) begin
    if (fill_start) fill_entry <= {fill_table, 8'd0};
    else if (fill_valid) fill_entry <= fill_entry + 1'b1;
  end

  genvar b;
  generate
    for (b = 0; b < `WORD_BITS / 8; b = b + 1) begin : lane
      (* ram_style = "distributed" *) reg [7:0] entries[0:256*TABLES-1];
      wire [9:0] entry = fill_valid ? fill_entry : {which, word[8*b+:8]};
      wire unused_tables = &entry;

      always @(posedge clk) if (fill_valid) entries[entry[INDEX_BITS-1:0]] <= fill_word[8*b+:8];

      assign codes[8*b+:8] = entries[entry[INDEX_BITS-1:0]];
    end
  endgenerate
endmodule

`default_nettype wire
