// Carries out the LOAD instructions: DDR to the map banks, weight RAM, the input table or the writer's tables.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_loader (
    input  wire                         clk,
    input  wire                         rst,
    input  wire                         start,
    input  wire [   `LOAD_MAP_BITS-1:0] instruction,        // steady while busy
    input  wire [                 31:7] base,               // of the instruction's region
    output wire                         busy,
    output wire                         row_loaded,
    output wire                         request_valid,
    input  wire                         request_ready,
    output wire [                 31:3] request_address,
    output wire [                  3:0] request_last_beat,
    input  wire                         beat_valid,
    output wire                         beat_ready,
    input  wire [                 63:0] beat,
    input  wire                         beat_ends_burst,
    output reg  [            `TAPS-1:0] map_banks,
    input  wire                         map_ready,
    output reg  [`MAP_ADDRESS_BITS-1:0] map_address,
    output reg  [       `WORD_BITS-1:0] map_word,
    output wire                         weights_valid,
    output wire                         entry_valid,        // for the writer's tables
    output wire [                 63:0] word
);
  localparam WORD_SPAN = `WORD_BITS / 8 - 1;
  localparam [`HOP_BITS-1:0] NEIGHBOURS = 1;

  wire [2:0] opcode = instruction[`INSTRUCTION_OPCODE];
  reg started, for_map, for_weights, for_input_table, for_results, is_input;

  // The first beat comes many cycles after these have settled.
  always @(posedge clk) begin
    started <= start;
    for_map <= opcode == `OPCODE_LOAD_MAP;
    for_weights <= opcode == `OPCODE_LOAD_WEIGHTS;
    for_input_table <= opcode == `OPCODE_LOAD_TABLE && !instruction[`LOAD_TABLE_FOR_RESULTS];
    for_results <= opcode == `OPCODE_LOAD_TABLE && instruction[`LOAD_TABLE_FOR_RESULTS];
    is_input <= opcode == `OPCODE_LOAD_MAP && instruction[`LOAD_MAP_IS_INPUT];
  end

  wire queued, wanted, is_last, cut, ended, last_word, row_done, unused_block_done;
  wire [63:0] head;
  wire [2:0] first_byte, final_byte;
  wire [`TAPS-1:0] banks;
  wire [`MAP_ADDRESS_BITS-1:0] address;
  wire [`WORD_BITS-1:0] codes, input_word;
  wire [2:0] span = !is_input ? 3'd7 : last_word ? instruction[`LOAD_MAP_LAST_BYTE] : WORD_SPAN[2:0];

  bitvgg_load_stream stream (
      .clk              (clk),
      .rst              (rst),
      .start            (start),
      .transfer         (instruction[`MOVE_TRANSFER]),
      .base             (base),
      .request_valid    (request_valid),
      .request_ready    (request_ready),
      .request_address  (request_address),
      .request_last_beat(request_last_beat),
      .in_valid         (beat_valid),
      .in_ready         (beat_ready),
      .in_beat          (beat),
      .in_ends_burst    (beat_ends_burst),
      .beat_valid       (queued),
      .beat_ready       (wanted),
      .beat             (head),
      .first_byte       (first_byte),
      .final_byte       (final_byte),
      .is_last          (is_last)
  );

  bitvgg_aligner aligner (
      .clk       (clk),
      .rst       (rst),
      .beat_valid(queued),
      .beat_ready(wanted),
      .beat      (head),
      .first_byte(first_byte),
      .final_byte(final_byte),
      .is_last   (is_last),
      .span      (span),
      .advance   (map_ready),
      .cut       (cut),
      .ended     (ended),
      .word      (word)
  );

  // Three stages, which stall together: two in the aligner, then the word as it goes to the banks. The cursor
  // follows the cuts, and the rest of a word's record travels beside it.
  reg active, halfway_valid, word_valid, halfway_row_end, word_row_end, map_row_end;
  reg [2:0] halfway_span, word_span;
  reg [`TAPS-1:0] halfway_banks, word_banks;
  reg [`MAP_ADDRESS_BITS-1:0] halfway_address, word_address;

  bitvgg_map_cursor cursor (
      .clk       (clk),
      .start     (started),
      .block     (instruction[`LOAD_MAP_BLOCK]),
      .row_hop   (NEIGHBOURS),
      .column_hop(NEIGHBOURS),
      .advance   (cut),
      .banks     (banks),
      .address   (address),
      .last_word (last_word),
      .row_done  (row_done),
      .block_done(unused_block_done)
  );

  bitvgg_table input_table (
      .clk       (clk),
      .fill_start(started),
      .fill_table(2'd0),
      .fill_valid(word_valid && for_input_table),
      .fill_word (word[`WORD_BITS-1:0]),
      .which     (2'd0),
      .word      (word[`WORD_BITS-1:0]),
      .codes     (codes)
  );

  wire [7:0] blank = 8'hfe << word_span;

  genvar b;
  generate
    for (b = 0; b <= WORD_SPAN; b = b + 1) begin : input_byte
      assign input_word[8*b+:8] = blank[b] ? instruction[`LOAD_MAP_FILL] : codes[8*b+:8];
    end
  endgenerate

  always @(posedge clk) begin
    if (map_ready) begin
      {halfway_span, halfway_banks, halfway_address, halfway_row_end} <= {span, banks, address, row_done};
      {word_span, word_banks, word_address, word_row_end} <=
          {halfway_span, halfway_banks, halfway_address, halfway_row_end};
      {map_address, map_row_end} <= {word_address, word_row_end};
      map_word <= is_input ? input_word : word[`WORD_BITS-1:0];
    end

    if (rst) begin
      {active, halfway_valid, word_valid} <= 0;
      map_banks <= 0;
    end else begin
      active <= start || (active && !ended);
      if (map_ready) begin
        {halfway_valid, word_valid} <= {cut, halfway_valid};
        map_banks <= word_valid && for_map ? word_banks : 0;
      end
    end
  end

  assign weights_valid = word_valid && for_weights;
  assign entry_valid = word_valid && for_results;
  assign row_loaded = map_banks != 0 && map_ready && map_row_end;
  // A last beat for weight RAM lands before any later instruction can reach it.
  assign busy = start || active || halfway_valid || word_valid || map_banks != 0;

  wire unused_fields = &{instruction, blank};
endmodule

`default_nettype wire
