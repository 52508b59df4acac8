// Walks an instruction's block (groups, rows, columns, words) and gives each word's place in the map
// banks. A pixel's words lie at consecutive addresses of one bank.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_map_cursor (
    input  wire                         clk,
    input  wire                         start,
    input  wire [`INSTRUCTION_BITS-1:0] instruction,  // steady from `start` to the last word
    input  wire                         advance,
    output wire [            `TAPS-1:0] banks,        // one-hot
    output wire [`MAP_ADDRESS_BITS-1:0] address,
    output reg  [                  1:0] word,
    output reg  [                 13:0] column,
    output wire                         row_end,
    output wire                         block_end
);
  wire flat = instruction[`INSTRUCTION_FLAT];

  reg [9:0] group;
  reg [7:0] row;
  reg [2:0] bank_row, bank_column;  // one-hot
  reg [`MAP_ADDRESS_BITS-1:0] next_group_address, row_address, column_offset;

  wire pixel_end = word == instruction[`INSTRUCTION_LAST_WORD];
  wire group_end = row_end && row == instruction[`INSTRUCTION_LAST_ROW];
  assign row_end = pixel_end && column == instruction[`INSTRUCTION_LAST_COLUMN];
  assign block_end = group_end && group == instruction[`INSTRUCTION_LAST_GROUP];

  assign banks = {{3{bank_row[2]}}, {3{bank_row[1]}}, {3{bank_row[0]}}} & {3{bank_column}};
  assign address = row_address + column_offset + (flat ? 0 : widened(word));

  wire [2:0] first_bank_row = 3'b001 << instruction[`INSTRUCTION_MAP_BANK_ROW];
  wire [2:0] first_bank_column = 3'b001 << instruction[`INSTRUCTION_MAP_BANK_COLUMN];
  wire [`MAP_ADDRESS_BITS-1:0] group_address = start ? instruction[`INSTRUCTION_MAP_ADDRESS] : next_group_address;

  always @(posedge clk) begin
    if (start || (advance && pixel_end)) word <= 0;
    else if (advance) word <= word + 1'b1;

    if (start || (advance && row_end)) column <= 0;
    else if (advance && pixel_end) column <= column + 1'b1;

    if (start || (advance && group_end)) row <= 0;
    else if (advance && row_end) row <= row + 1'b1;

    if (start) group <= 0;
    else if (advance && group_end) group <= group + 1'b1;
  end

  // A flat block is one endless map, three words wide.
  wire next_column = advance && (flat || pixel_end);
  wire next_row = advance && (flat ? bank_column[2] : row_end);
  wire next_group = advance && !flat && group_end;

  always @(posedge clk) begin
    if (start || (next_row && !flat)) begin
      bank_column <= first_bank_column;
      column_offset <= 0;
    end else if (next_column) begin
      bank_column <= {bank_column[1:0], bank_column[2]};
      if (bank_column[2]) column_offset <= column_offset + instruction[`INSTRUCTION_MAP_COLUMN_STRIDE];
    end

    if (start || next_group) begin
      bank_row <= first_bank_row;
      row_address <= group_address;
      next_group_address <= group_address + widened(instruction[`INSTRUCTION_LAST_WORD]) + 1'b1;
    end else if (next_row) begin
      bank_row <= {bank_row[1:0], bank_row[2]};
      if (bank_row[2]) row_address <= row_address + instruction[`INSTRUCTION_MAP_ROW_STRIDE];
    end
  end

  function [`MAP_ADDRESS_BITS-1:0] widened(input [1:0] value);
    widened = {{(`MAP_ADDRESS_BITS - 2) {1'b0}}, value};
  endfunction

  wire unused_fields = &instruction;
endmodule

`default_nettype wire
