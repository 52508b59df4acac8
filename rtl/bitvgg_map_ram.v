// The nine feature-map banks. Each is read every cycle, with a latency of one, and takes one write a
// cycle: a result always, a loaded word when no result wants the same bank.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_map_ram (
    input  wire                               clk,
    input  wire [`TAPS*`MAP_ADDRESS_BITS-1:0] read_addresses,
    output wire [       `TAPS*`WORD_BITS-1:0] read_words,
    input  wire [                  `TAPS-1:0] result_banks,    // one-hot, or zero
    input  wire [      `MAP_ADDRESS_BITS-1:0] result_address,
    input  wire [             `WORD_BITS-1:0] result_word,
    input  wire [                  `TAPS-1:0] load_banks,      // one-hot, or zero
    output wire                               load_ready,
    input  wire [      `MAP_ADDRESS_BITS-1:0] load_address,
    input  wire [             `WORD_BITS-1:0] load_word
);
  localparam INDEX_BITS = $clog2(`MAP_DEPTH);

  assign load_ready = (load_banks & result_banks) == 0;

  genvar b;
  generate
    for (b = 0; b < `TAPS; b = b + 1) begin : bank
      // A word that is read while it is written is never one that the window uses.
      (* ram_style = "block", no_rw_check *) reg [`WORD_BITS-1:0] words[0:`MAP_DEPTH-1];
      reg [`WORD_BITS-1:0] read_word;
      wire [INDEX_BITS-1:0] write_index =
          result_banks[b] ? result_address[INDEX_BITS-1:0] : load_address[INDEX_BITS-1:0];

      always @(posedge clk) begin
        if (result_banks[b] || load_banks[b]) words[write_index] <= result_banks[b] ? result_word : load_word;
        read_word <= words[read_addresses[b*`MAP_ADDRESS_BITS+:INDEX_BITS]];
      end

      assign read_words[b*`WORD_BITS+:`WORD_BITS] = read_word;
    end
  endgenerate

  wire unused_address_bits = &{read_addresses, result_address, load_address};
endmodule

`default_nettype wire
