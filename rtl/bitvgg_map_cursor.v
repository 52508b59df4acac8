// Walks a block (groups, rows, columns, words) and gives each word's place in the map banks.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_map_cursor (
    input  wire                         clk,
    input  wire                         start,
    input  wire [      `BLOCK_BITS-1:0] block,      // steady from `start` to the last word
    input  wire [        `HOP_BITS-1:0] row_hop,    // likewise
    input  wire [        `HOP_BITS-1:0] column_hop,
    input  wire                         advance,
    output wire [            `TAPS-1:0] banks,      // one-hot
    output wire [`MAP_ADDRESS_BITS-1:0] address,
    output wire                         last_word,  // of its pixel
    output wire                         row_done,
    output wire                         block_done
);
  wire pixel_done, group_done;
  wire [2:0] unused_lasts;

  // Each is (clk, start, last turn, advance, last, done).
  bitvgg_loop words (clk, start, block[`BLOCK_LAST_WORD], advance, last_word, pixel_done);
  bitvgg_loop columns (clk, start, block[`BLOCK_LAST_COLUMN], pixel_done, unused_lasts[0], row_done);
  bitvgg_loop rows (clk, start, block[`BLOCK_LAST_ROW], row_done, unused_lasts[1], group_done);
  bitvgg_loop groups (clk, start, block[`BLOCK_LAST_GROUP], group_done, unused_lasts[2], block_done);

  // Remainders by three are one-hot. A word is its address, and how far it turns the bank column and row.
  localparam WORD_BITS = `MAP_ADDRESS_BITS + 6;
  reg [2:0] row_phase, column_phase;
  reg [WORD_BITS-1:0] word, group_word;
  reg [`MAP_ADDRESS_BITS-1:0] row_offset, column_offset;

  wire [2:0] row_turn = word[2:0], column_turn = word[5:3];
  wire [`MAP_ADDRESS_BITS-1:0] word_address = word[WORD_BITS-1:6];
  wire [3:0] word_phase = block[`BLOCK_WORD_PHASE];
  wire [WORD_BITS-1:0] first_word = {block[`BLOCK_ADDRESS], 3'b001 << word_phase[3:2], 3'b001 << word_phase[1:0]};
  wire [WORD_BITS-1:0] next_word = {word_address + 1'b1, row_turn[2] ? next(column_turn) : column_turn, next(row_turn)};
  wire [2:0] bank_row = turned(row_phase, row_turn), bank_column = turned(column_phase, column_turn);

  assign banks = {{3{bank_row[2]}}, {3{bank_row[1]}}, {3{bank_row[0]}}} & {3{bank_column}};
  assign address = row_offset + column_offset + word_address;

  always @(posedge clk) begin
    if (start) {word, group_word} <= {2{first_word}};
    else if (group_done) {word, group_word} <= {2{next_word}};
    else if (advance) word <= last_word ? group_word : next_word;

    if (start || row_done) begin
      column_phase <= 3'b001 << block[`BLOCK_COLUMN_PHASE];
      column_offset <= 0;
    end else if (pixel_done) begin
      column_phase <= turned(column_phase, 3'b001 << column_hop[`HOP_TURN]);
      column_offset <= column_offset + leap(column_phase[2:1], column_hop, block[`BLOCK_COLUMN_STRIDE]);
    end

    if (start || group_done) begin
      row_phase <= 3'b001 << block[`BLOCK_ROW_PHASE];
      row_offset <= 0;
    end else if (row_done) begin
      row_phase <= turned(row_phase, 3'b001 << row_hop[`HOP_TURN]);
      row_offset <= row_offset + leap(row_phase[2:1], row_hop, block[`BLOCK_ROW_STRIDE]);
    end
  end

  function [2:0] next(input [2:0] phase);
    next = {phase[1:0], phase[2]};
  endfunction

  function [2:0] turned(input [2:0] phase, input [2:0] turn);
    turned = {3{turn[0]}} & phase | {3{turn[1]}} & next(phase) | {3{turn[2]}} & next(next(phase));
  endfunction

  function [`MAP_ADDRESS_BITS-1:0] leap(input [2:1] phase, input [`HOP_BITS-1:0] hop,
                                        input [`MAP_ADDRESS_BITS-1:0] stride);
    leap = (hop[`HOP_TURN] == 1 && phase[2]) || (hop[`HOP_TURN] == 2 && |phase) ? stride : hop[`HOP_JUMP];
  endfunction
endmodule

`default_nettype wire
