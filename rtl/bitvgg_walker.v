// Turns a COMPUTE instruction into steps for the conv core, one a cycle:
//
//     for each output group: its parameters; then for each row, column and corner: the tiles of one sum
//
// The core cannot stall, so the walker holds back when RESULT_CREDITS results are still to be taken.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_walker (
    input  wire                         clk,
    input  wire                         rst,
    input  wire                         start,
    input  wire [`INSTRUCTION_BITS-1:0] instruction,   // steady from `start` to the last step
    input  wire                         loading,
    input  wire [                  8:0] rows_loaded,
    input  wire                         result_taken,
    output reg                          step_valid,
    output reg  [       `STEP_BITS-1:0] step
);
  localparam CREDIT_BITS = $clog2(`RESULT_CREDITS);
  localparam [8:0] TOP = 9'o007, BOTTOM = 9'o700, LEFT = 9'o111, RIGHT = 9'o444, NONE = 9'o000;

  wire pooled = instruction[`INSTRUCTION_POOLED];
  wire [2:0] hop = pooled ? 3'd2 : 3'd1;

  reg active;
  reg [1:0] parameter_tiles_left;
  reg [9:0] group, tile;
  reg [7:0] row;
  reg [13:0] column;
  reg [1:0] corner;
  reg [1:0] row_phase, column_phase;
  reg [`MAP_ADDRESS_BITS-1:0] row_address, column_offset;
  reg [`WEIGHT_ADDRESS_BITS-1:0] weight_address, first_weight_address;
  reg [CREDIT_BITS:0] results_owed;
  reg [3:0] parameter_wait;
  reg following;
  reg [8:0] rows_needed;

  wire is_parameters = parameter_tiles_left != 0;
  wire last_tile = tile == instruction[`INSTRUCTION_LAST_STEP];
  wire last_column = column == instruction[`INSTRUCTION_LAST_COLUMN];
  wire last_row = row == instruction[`INSTRUCTION_LAST_ROW];
  wire last_group = group == instruction[`INSTRUCTION_LAST_GROUP];

  wire rows_ready = !following || rows_loaded >= rows_needed;
  wire go = active && (is_parameters ? parameter_wait == 0 : rows_ready && !results_owed[CREDIT_BITS]);
  wire sum_done = go && !is_parameters && last_tile;
  wire pixel_done = sum_done && (!pooled || corner == 2'd3);
  wire row_done = pixel_done && last_column;
  wire group_done = row_done && last_row;

  wire [2:0] next_row_phase = row_phase + hop;
  wire [2:0] next_column_phase = column_phase + hop;

  always @(posedge clk) begin
    if (start) group <= 0;
    else if (group_done) group <= group + 1'b1;

    if (start || group_done) begin
      parameter_tiles_left <= `PARAMETER_TILES;
      row <= 0;
      row_phase <= instruction[`INSTRUCTION_SOURCE_BANK_ROW];
      row_address <= instruction[`INSTRUCTION_SOURCE_ADDRESS];
    end else if (row_done) begin
      row <= row + 1'b1;
      row_phase <= modulo_three(next_row_phase);
      if (next_row_phase >= 3) row_address <= row_address + instruction[`INSTRUCTION_SOURCE_ROW_STRIDE];
    end else if (go && is_parameters) begin
      parameter_tiles_left <= parameter_tiles_left - 1'b1;
    end

    if (start || row_done) begin
      column <= 0;
      column_phase <= instruction[`INSTRUCTION_SOURCE_BANK_COLUMN];
      column_offset <= 0;
    end else if (pixel_done) begin
      column <= column + 1'b1;
      column_phase <= modulo_three(next_column_phase);
      if (next_column_phase >= 3)
        column_offset <= column_offset + instruction[`INSTRUCTION_SOURCE_COLUMN_STRIDE];
    end

    if (start || pixel_done) corner <= 0;
    else if (sum_done) corner <= corner + 1'b1;

    if (start || sum_done) tile <= 0;
    else if (go && !is_parameters) tile <= tile + 1'b1;

    if (start) weight_address <= instruction[`INSTRUCTION_WEIGHT_ADDRESS];
    else if (sum_done && !group_done) weight_address <= first_weight_address;
    else if (go) weight_address <= weight_address + 1'b1;
    if (is_parameters) first_weight_address <= weight_address + 1'b1;

    // Once the followed load has ended, a later one must not be mistaken for it.
    following <= (start ? instruction[`INSTRUCTION_FOLLOW_LOAD] : following) && loading;
    if (start) rows_needed <= 9'd2 + {6'd0, hop} - {8'd0, instruction[`INSTRUCTION_PAD_TOP]};
    else if (row_done) rows_needed <= rows_needed + {6'd0, hop};
  end

  always @(posedge clk) begin
    if (rst) begin
      active <= 1'b0;
      results_owed <= 0;
      parameter_wait <= 0;
      step_valid <= 1'b0;
    end else begin
      active <= start || (active && !(group_done && last_group));
      if (pixel_done != result_taken) results_owed <= pixel_done ? results_owed + 1'b1 : results_owed - 1'b1;
      if (go && parameter_tiles_left == 1) parameter_wait <= `PARAMETER_SPACING - 1;
      else if (parameter_wait != 0) parameter_wait <= parameter_wait - 1'b1;
      step_valid <= go;
    end
  end

  wire [8:0] outside =
      (instruction[`INSTRUCTION_PAD_TOP] && row == 0 && !corner[1] ? TOP : NONE) |
      (instruction[`INSTRUCTION_PAD_BOTTOM] && last_row && corner[1] == pooled ? BOTTOM : NONE) |
      (instruction[`INSTRUCTION_PAD_LEFT] && column == 0 && !corner[0] ? LEFT : NONE) |
      (instruction[`INSTRUCTION_PAD_RIGHT] && last_column && corner[0] == pooled ? RIGHT : NONE);
  wire all_taps = instruction[`INSTRUCTION_TAPS_ON_LAST_STEP] && !last_tile;
  wire [9:0] word = tile >> instruction[`INSTRUCTION_READ_TWICE];

  always @(posedge clk) begin
    step[`STEP_ADDRESS] <= row_address + column_offset + {1'b0, word};
    step[`STEP_ROW_STRIDE] <= instruction[`INSTRUCTION_SOURCE_ROW_STRIDE];
    step[`STEP_COLUMN_STRIDE] <= instruction[`INSTRUCTION_SOURCE_COLUMN_STRIDE];
    step[`STEP_ROW_PHASE] <= row_phase + corner[1];
    step[`STEP_COLUMN_PHASE] <= column_phase + corner[0];
    step[`STEP_TAPS] <= (all_taps ? ~NONE : instruction[`INSTRUCTION_TAPS]) & ~outside;
    step[`STEP_PAD_BYTE] <= instruction[`INSTRUCTION_PAD_BYTE];
    step[`STEP_WEIGHT_ADDRESS] <= weight_address;
    step[`STEP_IS_PARAMETERS] <= is_parameters;
    step[`STEP_INPUT_BITS_LOG2] <= instruction[`INSTRUCTION_INPUT_BITS_LOG2];
    step[`STEP_FIRST] <= tile == 0 && !instruction[`INSTRUCTION_RESUME];
    step[`STEP_LAST] <= last_tile;
    step[`STEP_TOP_CODE] <= instruction[`INSTRUCTION_TOP_CODE];
    step[`STEP_LAST_WORD] <= instruction[`INSTRUCTION_LAST_WORD];
    step[`STEP_UNCLAMPED] <= instruction[`INSTRUCTION_UNCLAMPED];
    step[`STEP_POOLED] <= pooled;
  end

  // For values up to 4.
  function [1:0] modulo_three(input [2:0] value);
    modulo_three = value[2] ? 2'd1 : value[1:0] == 2'd3 ? 2'd0 : value[1:0];
  endfunction

  wire unused_fields = &instruction;
endmodule

`default_nettype wire
