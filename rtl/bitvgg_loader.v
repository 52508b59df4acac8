// Carries out the LOAD instructions: DDR to the map banks, weight RAM or the input table.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_loader (
    input  wire                         clk,
    input  wire                         rst,
    input  wire                         start,
    input  wire [`INSTRUCTION_BITS-1:0] instruction,        // steady while busy
    input  wire [                 31:7] base,               // of the instruction's region
    output wire                         busy,
    output reg  [                  8:0] rows_loaded,
    output wire                         request_valid,
    input  wire                         request_ready,
    output wire [                 31:3] request_address,
    output wire [                  3:0] request_last_beat,
    input  wire                         beat_valid,
    output wire                         beat_ready,
    input  wire [                 63:0] beat,
    output reg  [            `TAPS-1:0] map_banks,
    input  wire                         map_ready,
    output reg  [`MAP_ADDRESS_BITS-1:0] map_address,
    output reg  [       `WORD_BITS-1:0] map_word,
    output wire                         weights_valid,
    output wire [                 63:0] weights_beat
);
  wire [2:0] opcode = instruction[`INSTRUCTION_OPCODE];
  wire [`OFFSET_BITS:0] offset;
  wire unused_requesting;

  bitvgg_bursts bursts (
      .clk        (clk),
      .rst        (rst),
      .start      (start),
      .instruction(instruction),
      .busy       (unused_requesting),
      .valid      (request_valid),
      .ready      (request_ready),
      .offset     (offset),
      .last_beat  (request_last_beat)
  );

  assign request_address = {base + {2'd0, offset[`OFFSET_BITS:4]}, offset[3:0]};

  wire waiting, row_end, block_end;
  wire [63:0] head;
  wire [`TAPS-1:0] banks;
  wire [`MAP_ADDRESS_BITS-1:0] address;
  wire [13:0] column;
  wire [1:0] unused_word;

  wire take = waiting && map_ready;
  wire paired = instruction[`INSTRUCTION_PAIRED];
  wire upper_half = paired && column[0] != instruction[`INSTRUCTION_ODD_START];

  bitvgg_fifo #(
      .WIDTH(64)
  ) beats (
      .clk      (clk),
      .rst      (rst),
      .in_valid (beat_valid),
      .in_ready (beat_ready),
      .in_data  (beat),
      .out_valid(waiting),
      .out_ready(map_ready && (!paired || upper_half || row_end)),
      .out_data (head)
  );

  bitvgg_map_cursor cursor (
      .clk        (clk),
      .start      (start),
      .instruction(instruction),
      .advance    (take),
      .banks      (banks),
      .address    (address),
      .word       (unused_word),
      .column     (column),
      .row_end    (row_end),
      .block_end  (block_end)
  );

  // Two stages, which stall together: the word as it was taken, then translated for the banks.
  reg active, taken_for_map, taken_for_weights, taken_for_table, taken_row_end, map_row_end;
  reg [63:0] taken;
  reg [7:0] taken_entry;
  reg [`TAPS-1:0] taken_banks;
  reg [`MAP_ADDRESS_BITS-1:0] taken_address;
  wire [`WORD_BITS-1:0] codes;

  bitvgg_input_table input_table (
      .clk       (clk),
      .fill_valid(taken_for_table),
      .fill_entry(taken_entry),
      .word      (taken[`WORD_BITS-1:0]),
      .codes     (codes)
  );

  always @(posedge clk) begin
    if (map_ready) begin
      taken <= {head[63:32], upper_half ? head[63:32] : head[31:0]};
      taken_entry <= column[7:0];
      taken_banks <= banks;
      taken_address <= address;
      taken_row_end <= row_end;
      map_word <= instruction[`INSTRUCTION_TRANSLATE] ? codes : taken[`WORD_BITS-1:0];
      map_address <= taken_address;
      map_row_end <= taken_row_end;
    end

    if (start) rows_loaded <= 0;
    else if (map_banks != 0 && map_ready && map_row_end) rows_loaded <= rows_loaded + 1'b1;

    if (rst) begin
      active <= 1'b0;
      {taken_for_map, taken_for_weights, taken_for_table} <= 0;
      map_banks <= 0;
    end else begin
      active <= start || (active && !(take && block_end));
      if (map_ready) begin
        taken_for_map <= waiting && opcode == `OPCODE_LOAD_MAP;
        taken_for_weights <= waiting && opcode == `OPCODE_LOAD_WEIGHTS;
        taken_for_table <= waiting && opcode == `OPCODE_LOAD_TABLE;
        map_banks <= taken_for_map ? taken_banks : 0;
      end
    end
  end

  assign weights_valid = taken_for_weights;
  assign weights_beat = taken;
  // A last beat for weight RAM or the table lands before any later instruction can reach either.
  assign busy = start || active || taken_for_map || map_banks != 0;

  wire unused_columns = &column[13:8];
endmodule

`default_nettype wire
