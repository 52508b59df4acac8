// A code is the golden model's `Requantizer` and clamp, for every sum, addend, rise, shift, tie and range.
//
// Solvers cannot compare two products this wide, so the multiplier is a power of two.
`include "bitvgg_defs.vh"

module requantize_proof (
    input wire                                clk,
    input wire [       `ACCUMULATOR_BITS-1:0] running,
    input wire [`CHANNEL_PARAMETERS_BITS-1:0] any_channel,
    input wire [            `FINISH_BITS-1:0] finish
);
  localparam VALUE_BITS = 60;

  wire [7:0] top = finish[`FINISH_TOP_CODE], bottom = finish[`FINISH_BOTTOM_CODE];
  wire [5:0] shift = 24 + 4 * any_channel[`CHANNEL_PARAMETERS_SHIFT];
  wire ties = any_channel[`CHANNEL_PARAMETERS_TIES], parity = any_channel[`CHANNEL_PARAMETERS_PARITY];

  // A sum that does not fit becomes one of at least 2^23 with its sign.
  wire negative = running[`ACCUMULATOR_BITS-1];
  wire [`ACCUMULATOR_BITS-1:0] block = $signed(running) >>> `COARSE_BITS + 1;
  wire [`ACCUMULATOR_BITS-1:0] taken =
      any_channel[`CHANNEL_PARAMETERS_COARSE] ? {block, running[`COARSE_BITS:0] != 0} : running;
  wire fits = $signed(taken) == $signed(taken[`SUM_BITS-1:0]);
  wire signed [63:0] sum = $signed(fits ? taken[`SUM_BITS-1:0] : {negative, !negative, taken[22:0]});
  wire signed [63:0] addend = $signed(any_channel[`CHANNEL_PARAMETERS_ADDEND]);
  wire signed [63:0] rise = negative ? 64'd0 : 64'(any_channel[`CHANNEL_PARAMETERS_RISE]) << `RISE_SHIFT;

  // The lowest bit of the first DSP's part, and the highest positive one of the second's.
  for (genvar n = 0; n < 2; n = n + 1) begin : multiplier
    localparam BIT = 33 * n;
    reg [`CHANNEL_PARAMETERS_BITS-1:0] channel;
    wire [`CODE_BITS-1:0] out;

    always @* begin
      channel = any_channel;
      channel[`CHANNEL_PARAMETERS_MULTIPLIER] = 64'd1 << BIT;
    end

    bitvgg_requantize core (.*);

    wire signed [63:0] held = (sum <<< BIT) + rise + addend;
    // For odd ties the compiler has taken one off the golden model's addend.
    wire signed [63:0] value = held + $signed({1'b0, ties && parity}), whole = value >>> shift;
    wire is_tie = ties && whole <<< shift == value && whole[0] != parity;
    wire signed [63:0] rounded = whole - $signed({1'b0, is_tie});
    wire [7:0] clamped = rounded > $signed({1'b0, top}) ? top : rounded < $signed({1'b0, bottom}) ? bottom : rounded;

    always @* if (held == $signed(held[VALUE_BITS-1:0])) begin
      assert (out[`CODE_CODE] == (finish[`FINISH_UNCLAMPED] ? rounded[7:0] : clamped));
      assert (out[`CODE_MINIMUM] == any_channel[`CHANNEL_PARAMETERS_MINIMUM]);
      cover (is_tie && !fits && bottom < rounded && rounded < top);
    end
  end

  always @* assume (shift >= 24 && shift <= 48 && bottom <= top);
endmodule
