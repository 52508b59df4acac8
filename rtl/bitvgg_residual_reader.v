// Reads a residual's block from the banks, a word in each cycle that the conv core leaves them free, and queues
// it for the writer's adder. Each result waits until its words are read, so the reading ends with its COMPUTE.
//
//     cycle   0        2         3      4
//             cursor   address   word   queue
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_residual_reader (
    input  wire                               clk,
    input  wire                               rst,
    input  wire                               start,
    input  wire [            `BLOCK_BITS-1:0] block,           // steady while busy
    output wire                               busy,
    input  wire                               may_read,        // no step that reads the banks is in its cycle 0
    output wire                               is_ahead,        // of the results
    input  wire                               result_made,
    input  wire [`TAPS*`MAP_ADDRESS_BITS-1:0] step_addresses,
    output wire [`TAPS*`MAP_ADDRESS_BITS-1:0] map_addresses,
    input  wire [       `TAPS*`WORD_BITS-1:0] map_words,
    output wire [             `WORD_BITS+1:0] residual,        // whether it ends the block, or a pixel; and the word
    input  wire                               residual_taken
);
  localparam COUNT_BITS = $clog2(`RESIDUAL_WORDS) + 1;
  localparam [`HOP_BITS-1:0] NEIGHBOURS = 1;

  reg active;
  reg [COUNT_BITS-1:0] words_owed;
  // Signed: one less than the results whose words have been read, and that are not yet made.
  reg [COUNT_BITS-1:0] lead;

  wire last_word, block_done, unused_row_done, unused_room, unused_valid;
  wire [`TAPS-1:0] banks;
  wire [`MAP_ADDRESS_BITS-1:0] address;
  wire reads = active && may_read && !words_owed[COUNT_BITS-1];

  assign busy = start || active;
  assign is_ahead = !lead[COUNT_BITS-1];

  bitvgg_map_cursor cursor (
      .clk       (clk),
      .start     (start),
      .block     (block),
      .row_hop   (NEIGHBOURS),
      .column_hop(NEIGHBOURS),
      .advance   (reads),
      .banks     (banks),
      .address   (address),
      .last_word (last_word),
      .row_done  (unused_row_done),
      .block_done(block_done)
  );

  // Each by its cycle.
  reg [4:1] valid, ends_pixel, ends_block;
  reg [`MAP_ADDRESS_BITS-1:0] address_1, address_2;
  reg [`TAPS-1:0] banks_1;
  reg [3:0] bank_2, bank_3;
  reg [`WORD_BITS-1:0] word;

  wire [8*`WORD_BITS-1:0] first_eight = map_words[8*`WORD_BITS-1:0];

  assign map_addresses = valid[2] ? {`TAPS{address_2}} : step_addresses;

  always @(posedge clk) begin
    {ends_pixel, ends_block} <= {ends_pixel[3:1], last_word, ends_block[3:1], block_done};
    {address_2, address_1, banks_1, bank_3} <= {address_1, address, banks, bank_2};
    bank_2 <= {banks_1[8], |(banks_1 & 9'hf0), |(banks_1 & 9'hcc), |(banks_1 & 9'haa)};
    word <= bank_3[3] ? map_words[8*`WORD_BITS+:`WORD_BITS] : first_eight[bank_3[2:0]*`WORD_BITS+:`WORD_BITS];

    if (rst) begin
      {active, valid, words_owed} <= 0;
      lead <= {COUNT_BITS{1'b1}};
    end else begin
      active <= start || (active && !block_done);
      valid <= {valid[3:1], reads};
      if (reads != residual_taken) words_owed <= reads ? words_owed + 1'b1 : words_owed - 1'b1;
      if ((reads && last_word) != result_made) lead <= result_made ? lead - 1'b1 : lead + 1'b1;
    end
  end

  bitvgg_fifo #(
      .WIDTH(`WORD_BITS + 2),
      .DEPTH(`RESIDUAL_WORDS)
  ) words (
      .clk      (clk),
      .rst      (rst),
      .in_valid (valid[4]),
      .in_ready (unused_room),
      .in_data  ({ends_block[4], ends_pixel[4], word}),
      .out_valid(unused_valid),
      .out_ready(residual_taken),
      .out_data (residual)
  );
endmodule

`default_nettype wire
