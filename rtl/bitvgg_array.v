// Deals a window and a tile out to the four quarters of the popcount array, and to the channelwise multipliers.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_array (
    input  wire                                  clk,
    input  wire                                  next_valid,
    input  wire [        `STEP_CONTROL_BITS-1:0] next_step,  // a cycle before its taps and its tile
    input  wire [          `TAPS*`WORD_BITS-1:0] taps,
    input  wire [          `TAPS*`WORD_BITS-1:0] dealt,
    input  wire [                `TILE_BITS-1:0] tile,
    output wire [             28*(`LANES+1)-1:0] counts,     // four for each lane, then the shared lane's
    output wire [`ACCUMULATOR_BITS*`LANES/4-1:0] channels
);
  localparam W = `WORD_BITS, DIGITS = `TAPS * `LANES / 4, QUARTER_BITS = `TILE_BITS / 4;
  localparam FACTORS = `WIDE_FACTOR_BITS + (`TAPS - 1) * `NARROW_FACTOR_BITS;

  genvar q, d, l, c, t;
  generate
    for (q = 0; q < 4; q = q + 1) begin : quarter
      // In a tile the quarters lie in the order 0, 2, 1, 3, so that those with equal weights repeat.
      localparam PLACE = q % 2 * 2 + q / 2;
      wire [`SHARED_COUNT_BITS-1:0] shared;
      wire [2*DIGITS-1:0] digits, own;
      wire [7*(`LANES+1)-1:0] counted;

      bitvgg_copy #(`SHARED_COUNT_BITS) mode (clk, next_step[`STEP_CONTROL_SHARED], shared);

      for (d = 0; d < DIGITS; d = d + 1) begin : digit
        assign digits[2*d+:2] = dealt[8*d+2*q+:2];
        assign own[2*d+:2] = taps[8*d+2*q+:2];
      end

      bitvgg_count count (
          .clk    (clk),
          .digits (digits),
          .own    (own),
          .weights(tile[PLACE*QUARTER_BITS+:QUARTER_BITS]),
          .shared (shared),
          .out    (counted)
      );

      for (l = 0; l <= `LANES; l = l + 1) begin : lane
        assign counts[28*l+7*q+:7] = counted[7*l+:7];
      end
    end

    for (c = 0; c < `LANES / 4; c = c + 1) begin : channel
      wire [1:0] bits_log2, which, factor_quarter;
      wire valid, times_kept;
      wire [`SLOT_BITS-1:0] slot;
      wire [7:0] first_code;
      wire [24*`TAPS-1:0] places;
      wire [4*FACTORS-1:0] by_quarter;
      // The first tap's last code for each slot and quarter, for a product of two maps.
      (* ram_style = "distributed" *) reg [7:0] kept[0:4*`SUM_SLOTS-1];

      bitvgg_copy #(6 + `SLOT_BITS) mode (
          .clk  (clk),
          .next ({next_valid, next_step[`STEP_CONTROL_TIMES_KEPT], next_step[`STEP_CONTROL_INPUT_BITS_LOG2],
                  next_step[`STEP_CONTROL_SLOT], next_step[`STEP_CONTROL_QUARTER]}),
          .value({valid, times_kept, bits_log2, slot, which})
      );

      bitvgg_copy #(2) for_factors (clk, next_step[`STEP_CONTROL_QUARTER], factor_quarter);

      bitvgg_unpack first_tap (.places(places[23:0]), .bits_log2(bits_log2), .quarter(which), .out(first_code));

      always @(posedge clk) if (valid) kept[{slot, which}] <= first_code;

      for (q = 0; q < 4; q = q + 1) begin : factors
        assign by_quarter[q*FACTORS+:FACTORS] = tile[(q*`LANES/4+c)*`CHANNEL_BITS%`TILE_BITS+:FACTORS];
      end

      for (t = 0; t < `TAPS; t = t + 1) begin : tap
        wire [W-1:0] word = taps[t*W+:W];
        wire unused_channels = &word;

        assign places[24*t+:24] = {
          word[2*c+3*W/4+:2], word[2*c+W/2+:2], word[2*c+W/4+:2], word[2*c+:2],
          word[4*c+W/2+:4], word[4*c+:4], word[8*c+:8]
        };
      end

      bitvgg_channelwise channelwise (
          .clk           (clk),
          .places        (places),
          .bits_log2     (bits_log2),
          .quarter       (which),
          .by_quarter    (by_quarter),
          .factor_quarter(factor_quarter),
          .kept          (kept[{slot, which}]),
          .times_kept    (times_kept),
          .out           (channels[c*`ACCUMULATOR_BITS+:`ACCUMULATOR_BITS])
      );
    end
  endgenerate

  wire unused_fields = &next_step;
endmodule

`default_nettype wire
