// Brings each tap its word from the banks, in two cycles: first the right bank row, then the right column.
// `dealt` is the same as the array takes it. A step with the `same_words` as the last leaves the banks alone.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_window (
    input  wire                        clk,
    input  wire [         2*`TAPS-1:0] rows,        // a cycle before the words
    input  wire                        same_words,  // likewise
    input  wire [         2*`TAPS-1:0] columns,     // with the words
    input  wire [                 7:0] pad_byte,    // a cycle after them
    input  wire [                 7:0] digits,      // likewise
    input  wire [`TAPS*`WORD_BITS-1:0] words,
    output wire [`TAPS*`WORD_BITS-1:0] by_row,
    input  wire [`TAPS*`WORD_BITS-1:0] kept,        // `by_row` again: the proof needs this loop open
    output wire [`TAPS*`WORD_BITS-1:0] taps,
    output wire [`TAPS*`WORD_BITS-1:0] dealt
);
  localparam W = `WORD_BITS;

  genvar t;
  generate
    for (t = 0; t < `TAPS; t = t + 1) begin : tap
      localparam COLUMN = t % 3, ROW_START = t - COLUMN;
      wire [1:0] row, column;

      bitvgg_copy #(4) choices (clk, {rows[2*t+:2] | {2{same_words}}, columns[2*t+:2]}, {row, column});

      bitvgg_choose choose_row (
          .clk   (clk),
          .first (words[COLUMN*W+:W]),
          .second(words[(COLUMN+3)*W+:W]),
          .third (words[(COLUMN+6)*W+:W]),
          .kept  (kept[t*W+:W]),
          .choice(row),
          .out   (by_row[t*W+:W])
      );

      bitvgg_deal choose_column (
          .clk     (clk),
          .first   (by_row[ROW_START*W+:W]),
          .second  (by_row[(ROW_START+1)*W+:W]),
          .third   (by_row[(ROW_START+2)*W+:W]),
          .pad_byte(pad_byte),
          .choice  (column),
          .digits  (digits),
          .out     ({dealt[t*W+:W], taps[t*W+:W]})
      );
    end
  endgenerate
endmodule

`default_nettype wire
