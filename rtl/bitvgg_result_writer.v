// Carries out STORE instructions: takes results, word by word and perhaps through the adder and a table, to the map
// banks and to DDR. A burst that would leave its region raises `out_of_bounds` in place of a request.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_result_writer (
    input  wire                         clk,
    input  wire                         rst,
    input  wire                         start,
    input  wire [      `STORE_BITS-1:0] instruction,        // steady while busy
    input  wire [                 31:7] base,               // of the instruction's region
    input  wire [                 31:7] size,
    output wire                         busy,
    output wire                         out_of_bounds,
    input  wire                         fill_start,
    input  wire [                  1:0] fill_table,
    input  wire                         fill_valid,
    input  wire [       `WORD_BITS-1:0] fill_word,
    input  wire                         result_valid,       // only against a credit; it may come before its STORE
    input  wire [     4*`WORD_BITS-1:0] result,
    output reg                          result_taken,       // returns a credit
    input  wire [   `ADDITION_BITS-1:0] addition,           // steady while busy
    input  wire [       `WORD_BITS+1:0] residual,
    output wire                         residual_taken,
    output reg  [            `TAPS-1:0] map_banks,
    input  wire                         map_ready,
    output reg  [`MAP_ADDRESS_BITS-1:0] map_address,
    output reg  [       `WORD_BITS-1:0] word,
    output reg                          word_valid,         // to DDR
    input  wire                         word_ready,
    output reg                          request_valid,
    input  wire                         request_ready,
    output reg  [                 31:3] request_address,
    output reg  [                  3:0] request_last_beat
);
  wire waiting, last_word, block_done, unused_room, unused_row_done;
  wire [4*`WORD_BITS-1:0] head;
  wire [`TAPS-1:0] banks;
  wire [`MAP_ADDRESS_BITS-1:0] address;
  reg active;
  // In its result: of the word at the head of the queue, and of the word that is taken next.
  reg [1:0] word_index, place;

  wire adds = instruction[`STORE_ADDS_RESIDUAL];
  wire quarter_taken, last_quarter, sum_valid;
  wire [`WORD_BITS-1:0] sum;
  wire [`WORD_BITS-1:0] head_word = head[word_index*`WORD_BITS+:`WORD_BITS];

  wire moves = map_ready && (!word_valid || word_ready);
  wire free = active && moves;
  wire take = (adds ? sum_valid : waiting) && free;
  wire [`WORD_BITS-1:0] taken_word = adds ? sum : head_word;
  wire leaves_word = adds ? quarter_taken : take;
  wire leaves_result = leaves_word && (adds ? last_quarter : last_word);

  // Only a word that goes through a table is held here for a cycle.
  reg held, held_last;
  reg [1:0] held_table;
  reg [`TAPS-1:0] held_banks;
  reg [`MAP_ADDRESS_BITS-1:0] held_address;
  reg [`WORD_BITS-1:0] held_word;

  wire through_table = instruction[`STORE_THROUGH_TABLE];
  wire gives = through_table ? held && moves : take;
  wire [`WORD_BITS-1:0] codes;

  bitvgg_table #(
      .TABLES(`RESULT_TABLES)
  ) tables (
      .clk       (clk),
      .fill_start(fill_start),
      .fill_table(fill_table),
      .fill_valid(fill_valid),
      .fill_word (fill_word),
      .which     (held_table),
      .word      (held_word),
      .codes     (codes)
  );

  bitvgg_fifo #(
      .WIDTH(4 * `WORD_BITS),
      .DEPTH(`RESULT_CREDITS)
  ) results (
      .clk      (clk),
      .rst      (rst),
      .in_valid (result_valid),
      .in_ready (unused_room),
      .in_data  (result),
      .out_valid(waiting),
      .out_ready(leaves_result),
      .out_data (head)
  );

  bitvgg_adder adder (
      .clk           (clk),
      .rst           (rst),
      .start         (start && adds),
      .addition      (addition),
      .result_valid  (waiting),
      .quarter       (word_index),
      .results       (head_word),
      .quarter_taken (quarter_taken),
      .last_quarter  (last_quarter),
      .residual      (residual),
      .residual_taken(residual_taken),
      .sum_valid     (sum_valid),
      .sum           (sum),
      .sum_taken     (adds && take)
  );

  bitvgg_map_cursor cursor (
      .clk       (clk),
      .start     (start),
      .block     (instruction[`STORE_BLOCK]),
      .row_hop   (instruction[`STORE_ROW_HOP]),
      .column_hop(instruction[`STORE_COLUMN_HOP]),
      .advance   (take),
      .banks     (banks),
      .address   (address),
      .last_word (last_word),
      .row_done  (unused_row_done),
      .block_done(block_done)
  );

  wire planning, burst_valid, unused_is_last;
  wire [`OFFSET_BITS:0] offset;
  wire [3:0] last_beat;
  wire [2:0] unused_final_byte;
  wire [31:7] block = {2'd0, offset[`OFFSET_BITS:7]};
  wire inside_region = block < size;

  bitvgg_bursts bursts (
      .clk       (clk),
      .rst       (rst),
      .start     (start && instruction[`STORE_TO_DDR]),
      .transfer  (instruction[`MOVE_TRANSFER]),
      .busy      (planning),
      .valid     (burst_valid),
      .ready     (!request_valid && inside_region),
      .offset    (offset),
      .last_beat (last_beat),
      .final_byte(unused_final_byte),
      .is_last   (unused_is_last)
  );

  always @(posedge clk) begin
    if (start || leaves_result) word_index <= 0;
    else if (leaves_word) word_index <= word_index + 1'b1;

    if (start || (take && last_word)) place <= 0;
    else if (take) place <= place + 1'b1;

    if (take) begin
      {held_word, held_banks, held_address, held_last} <= {taken_word, banks, address, last_word};
      held_table <= instruction[`STORE_TABLE_BY_WORD] ? place : instruction[`STORE_TABLE];
    end
    if (gives) {word, map_address} <= through_table ? {codes, held_address} : {taken_word, address};
    if (!request_valid) begin
      request_address <= {base + block, offset[6:3]};
      request_last_beat <= last_beat;
    end

    if (rst) begin
      active <= 1'b0;
      held <= 1'b0;
      result_taken <= 1'b0;
      map_banks <= 0;
      word_valid <= 1'b0;
      request_valid <= 1'b0;
    end else begin
      active <= start || (active && !block_done);
      if (moves) held <= take && through_table;
      result_taken <= gives && (through_table ? held_last : last_word);
      if (map_ready) map_banks <= !(gives && instruction[`STORE_TO_MAP]) ? 0 : through_table ? held_banks : banks;
      word_valid <= gives ? instruction[`STORE_TO_DDR] : word_valid && !word_ready;
      request_valid <= request_valid ? !request_ready : burst_valid && inside_region;
    end
  end

  // The last word for the banks lands before any later instruction can reach them.
  assign busy = start || active || held || planning || request_valid;
  assign out_of_bounds = burst_valid && !inside_region;

  wire unused_fields = &{instruction, offset[2:0]};
endmodule

`default_nettype wire
