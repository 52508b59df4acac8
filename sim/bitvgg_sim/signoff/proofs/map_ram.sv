// A write that is accepted is what a later read gives, one cycle after its address. Nothing else changes a
// word, and neither writer waits for more than a cycle.
`include "bitvgg_defs.vh"

module map_ram_proof (
    input wire                               clk, reset,
    input wire [`TAPS*`MAP_ADDRESS_BITS-1:0] read_addresses,
    input wire [                  `TAPS-1:0] result_banks, load_banks,
    input wire [      `MAP_ADDRESS_BITS-1:0] result_address, load_address,
    input wire [             `WORD_BITS-1:0] result_word, load_word,
    input wire [   $clog2(`MAP_DEPTH) - 1:0] any_address
);
  localparam INDEX_BITS = $clog2(`MAP_DEPTH);

  wire rst, result_ready, load_ready;
  wire [INDEX_BITS-1:0] address;
  wire [`TAPS*`WORD_BITS-1:0] read_words;

  proof_reset resets (clk, reset, rst);
  proof_constant #(INDEX_BITS) watched (clk, any_address, address);
  bitvgg_map_ram ram (.*);

  reg has_been_reset = 1'b0, result_waited = 1'b0, load_waited = 1'b0;

  always @(posedge clk) begin
    has_been_reset <= 1'b1;
    {result_waited, load_waited} <= rst ? 2'b00 : {!result_ready, !load_ready};
  end

  always @* begin
    at_most_one_result_bank: assume ((result_banks & result_banks - 1'b1) == 0);
    at_most_one_load_bank: assume ((load_banks & load_banks - 1'b1) == 0);
    waits_only_on_a_collision: assert ((result_banks & load_banks) != 0 || (result_ready && load_ready));
    collision_has_one_winner: assert ((result_banks & load_banks) == 0 || result_ready != load_ready);
    result_waits_one_cycle: assert (result_ready || !result_waited);
    load_waits_one_cycle: assert (load_ready || !load_waited);
    take_turns: cover (result_waited && !load_ready);
  end

  for (genvar b = 0; b < `TAPS; b = b + 1) begin : bank
    wire by_result = result_banks[b] && result_ready && result_address[INDEX_BITS-1:0] == address;
    wire by_load = load_banks[b] && load_ready && load_address[INDEX_BITS-1:0] == address;
    reg written = 1'b0, answer_due = 1'b0;
    reg [`WORD_BITS-1:0] word;

    always @(posedge clk) begin
      if (by_result || by_load) {written, word} <= {has_been_reset, by_result ? result_word : load_word};
      answer_due <=
          written && !by_result && !by_load && read_addresses[b*`MAP_ADDRESS_BITS+:INDEX_BITS] == address;
    end

    always @* begin
      if (answer_due) assert (read_words[b*`WORD_BITS+:`WORD_BITS] == word);
      cover (answer_due && word != 0);
    end
  end
endmodule
