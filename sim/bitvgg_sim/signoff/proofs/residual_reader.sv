// The reader takes the banks only in cycles that it is given. Once it has let a result be made, the queue gives
// that result's words, each from the bank and the address that the cursor named, however long they wait.
`include "bitvgg_defs.vh"

// The cursor has a proof of its own. This one walks two pixels of two words, and the last lies in any bank.
module bitvgg_map_cursor (
    input  wire                         clk, start, advance,
    input  wire [      `BLOCK_BITS-1:0] block,
    input  wire [        `HOP_BITS-1:0] row_hop, column_hop,
    output wire [            `TAPS-1:0] banks,
    output wire [`MAP_ADDRESS_BITS-1:0] address,
    output wire                         last_word, row_done, block_done
);
  reg [1:0] place;

  always @(posedge clk) place <= start ? 2'd0 : place + advance;

  assign banks = 9'd1 << (&place ? block[3:0] : 4'd0);
  assign {address, last_word, row_done, block_done} = {`MAP_ADDRESS_BITS'(place), place[0], {2{advance && &place}}};
endmodule

module residual_reader_proof (
    input wire       clk, reset, start, may_read, result_made, residual_taken,
    input wire [3:0] any_bank
);
  localparam W = `WORD_BITS, A = `MAP_ADDRESS_BITS;

  wire rst, busy, is_ahead;
  wire [3:0] last_bank;
  wire [`BLOCK_BITS-1:0] block = last_bank;
  wire [`TAPS*A-1:0] map_addresses, step_addresses = {`TAPS * A{1'b1}};
  wire [W+1:0] residual;
  wire [`TAPS*W-1:0] map_words;

  proof_reset resets (clk, reset, rst);
  proof_constant #(4) watched (clk, any_bank, last_bank);
  bitvgg_residual_reader reader (.*);

  // Each word says whether it came from that bank, and from which address.
  for (genvar b = 0; b < `TAPS; b = b + 1) begin : bank
    reg [1:0] address = 0;

    always @(posedge clk) address <= map_addresses[b*A+:2];

    assign map_words[b*W+:W] = {b == last_bank, address};
  end

  reg [1:0] place, to_make, arrived, given = 0;
  reg [3:0] coming;

  always @(posedge clk) begin
    given <= {given[0], may_read};
    to_make <= rst ? 0 : start ? 2 : to_make - result_made;
    coming <= rst ? 0 : {coming[2:0], result_made};
    arrived <= rst ? 0 : arrived + coming[3] - (residual_taken && place[0]);
    place <= rst ? 0 : place + residual_taken;
  end

  always @* begin
    assume (last_bank != 0 && last_bank < `TAPS);
    starts_between_computations: assume (!start || (!rst && to_make == 0));
    results_wait_for_it: assume (!result_made || (is_ahead && to_make != 0));
    words_follow_their_result: assume (!residual_taken || arrived != 0);
    if (!rst) begin
      leaves_the_banks_to_the_steps: assert (given[1] || map_addresses == step_addresses);
      ends_with_its_computation: assert (to_make != 0 || start || !(busy || is_ahead));
      gives_each_word: assert (arrived == 0 || residual == {&place, place[0], W'({&place, place})});
      waits_for_room: cover (arrived == 1 && busy && !is_ahead);
      reaches_the_last_bank: cover (residual_taken && &place && last_bank == 8);
    end
  end
endmodule
