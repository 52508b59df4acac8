// Each word of any block gets the bank and the address that `isa.Block` and `isa.Hop` state. loop.sv proves when a pixel,
// a row and a group end. An address's lowest bits stand for the rest.
`include "bitvgg_defs.vh"

module map_cursor_proof (
    input wire                   clk, start, advance,
    input wire [`BLOCK_BITS-1:0] any_block,
    input wire [2*`HOP_BITS-1:0] any_hops
);
  wire started, last_word, row_done, block_done;
  wire [`TAPS-1:0] banks;
  wire [`MAP_ADDRESS_BITS-1:0] address;
  wire [`BLOCK_BITS-1:0] block;
  wire [`HOP_BITS-1:0] row_hop, column_hop;
  (* hierconn *) wire \cursor.group_done ;

  proof_steady #(`BLOCK_BITS + 2 * `HOP_BITS) instruction (
      clk, start, {any_block, any_hops}, {block, row_hop, column_hop}, started
  );
  bitvgg_map_cursor cursor (.*);

  wire [1:0] first_y = block[`BLOCK_ROW_PHASE], first_x = block[`BLOCK_COLUMN_PHASE];
  wire [3:0] word_phase = block[`BLOCK_WORD_PHASE];
  wire pixel_done = advance && last_word, group_done = \cursor.group_done ;

  // The remainders of y and x by three and of w by nine; and the three terms of the address.
  reg [1:0] y, x, down, across, deep, group_deep;
  reg [3:0] w, group_w;

  wire [5:0] first_word = {4'd3 * word_phase[3:2] + word_phase[1:0], 2'(block[`BLOCK_ADDRESS])};
  wire [5:0] next_word = {w == 8 ? 4'd0 : w + 4'd1, deep + 2'd1};

  function [3:0] hopped(input [1:0] phase, offset, input [`HOP_BITS-1:0] hop, input [1:0] stride);
    reg [2:0] turned;
    begin
      turned = phase + hop[`HOP_TURN];
      hopped = turned >= 3 ? {2'(turned - 3), 2'(offset + stride)} : {2'(turned), 2'(offset + hop[`HOP_JUMP])};
    end
  endfunction

  always @(posedge clk) begin
    if (start || group_done) {w, deep, group_w, group_deep} <= {2{start ? first_word : next_word}};
    else if (advance) {w, deep} <= pixel_done ? {group_w, group_deep} : next_word;

    if (start || row_done) {x, across} <= {first_x, 2'd0};
    else if (pixel_done) {x, across} <= hopped(x, across, column_hop, block[`BLOCK_COLUMN_STRIDE]);

    if (start || group_done) {y, down} <= {first_y, 2'd0};
    else if (row_done) {y, down} <= hopped(y, down, row_hop, block[`BLOCK_ROW_STRIDE]);
  end

  wire [3:0] bank = (y + w) % 4'd3 * 4'd3 + (x + w / 4'd3) % 4'd3;

  always @* begin
    assume (first_y < 3 && first_x < 3 && word_phase[1:0] < 3 && word_phase[3:2] < 3);
    assume (row_hop[`HOP_TURN] < 3 && column_hop[`HOP_TURN] < 3);
    if (started) begin
      has_its_bank: assert (banks == 9'd1 << bank);
      has_its_address: assert (address[1:0] == 2'(down + across + deep));
      crosses_into_the_next_blocks: cover (down == 2 && across == 3 && w == 8 && block_done);
    end
  end
endmodule
