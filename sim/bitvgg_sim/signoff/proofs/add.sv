// A code is what `isa.Addition` says, for all codes, widths, addends and ranges, and `gather` shifts it into place.
//
// Solvers cannot compare two products this wide, so each factor is its lowest bit or its sign bit.
`include "bitvgg_defs.vh"

module add_proof (
    input wire                      clk,
    input wire [    `WORD_BITS-1:0] results, residuals, word, codes,
    input wire [               1:0] quarter,
    input wire [`ADDITION_BITS-1:0] any_how
);
  localparam CODES = `WORD_BITS / 8, SIGN = `ADDITION_FACTOR_BITS - 1;

  wire [`FINISH_BITS-1:0] finish = any_how[`ADDITION_FINISH];
  wire [7:0] top = finish[`FINISH_TOP_CODE], bottom = finish[`FINISH_BOTTOM_CODE];
  wire [1:0] read_log2 = any_how[`ADDITION_RESIDUAL_BITS_LOG2], made_log2 = finish[`FINISH_BITS_LOG2];
  wire [6:0] shifted = 7'(CODES) << made_log2;
  wire [`WORD_BITS-1:0] gathered;

  bitvgg_gather gather (word, codes, made_log2, gathered);

  for (genvar n = 0; n < 2; n = n + 1) begin : factors
    reg [`ADDITION_BITS-1:0] how;
    wire [`WORD_BITS-1:0] out;

    always @* begin
      how = any_how;
      how[`ADDITION_RESULT_FACTOR] = 1 << SIGN * n;
      how[`ADDITION_RESIDUAL_FACTOR] = 1 << SIGN * (1 - n);
    end

    bitvgg_add core (.*);

    for (genvar c = 0; c < CODES; c = c + 1) begin : channel
      wire [5:0] lane = {quarter, $clog2(CODES)'(c)};
      wire [7:0] stored = (residuals >> $clog2(`WORD_BITS)'(lane << read_log2)) & ~(8'hff << (4'd1 << read_log2));
      wire [39:0] own = results[8*c+:8], other = lane < how[`ADDITION_CHANNELS] ? stored : how[`ADDITION_PAD_CODE];
      wire signed [39:0] addend = $signed(how[`ADDITION_ADDEND]);
      wire signed [39:0] sum = n ? addend - (own << SIGN) + other : addend + own - (other << SIGN);
      wire signed [39:0] value = sum >>> `ADDITION_SHIFT;
      wire [7:0] clamped = value > $signed({1'b0, top}) ? top : value < $signed({1'b0, bottom}) ? bottom : value;

      always @* if (sum == $signed(sum[`ADDITION_SUM_BITS-1:0])) begin
        assert (out[8*c+:8] == clamped);
        if (n == 0 && c == 0) cover (bottom < clamped && clamped < top && other == stored && quarter == 3 && stored != 0);
      end
    end
  end

  for (genvar c = 0; c < CODES; c = c + 1) begin : place
    wire [7:0] difference = (gathered >> 7'(`WORD_BITS) - (7'(CODES - c) << made_log2)) ^ codes[8*c+:8];

    always @* assert (8'(difference << 4'd8 - (4'd1 << made_log2)) == 0);
  end

  always @* begin
    assume (read_log2 != 0 && made_log2 != 0 && bottom <= top && !finish[`FINISH_UNCLAMPED]);
    keeps_the_earlier_codes: assert (`WORD_BITS'(gathered << shifted) >> shifted == word >> shifted);
  end
endmodule
