// The input quantizer: one 256-entry table for each byte of a map word. Entry i is filled from a word
// that holds every table's i-th code.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_input_table (
    input  wire                  clk,
    input  wire                  fill_valid,
    input  wire [           7:0] fill_entry,
    input  wire [`WORD_BITS-1:0] word,
    output wire [`WORD_BITS-1:0] codes        // of the bytes of `word`, in the same cycle
);
  genvar b;
  generate
    for (b = 0; b < `WORD_BITS / 8; b = b + 1) begin : lane
      (* ram_style = "distributed" *) reg [7:0] entries[0:255];
      wire [7:0] entry = fill_valid ? fill_entry : word[8*b+:8];

      always @(posedge clk) if (fill_valid) entries[entry] <= word[8*b+:8];

      assign codes[8*b+:8] = entries[entry];
    end
  endgenerate
endmodule

`default_nettype wire
