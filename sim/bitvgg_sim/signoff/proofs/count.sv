// The compressor trees equal the plain sums that count.x states, for all digits and each kind of weight.
//
// A BDD of both bit planes at once is too large on `full`, so there are two steps. With `PLANES set:
// each plane's tree equals that plane's sum. Without: the count is the low plane plus twice the high one.
`include "bitvgg_defs.vh"

// One input: what the shared lane counts, then for each pair two digits, the shared lane's two, and the weights.
// BDDs stay small only so.
module count_proof (
    input wire [`TAPS*`LANES/8*(8+2*`LANES)+2:0] inputs
);
  localparam PAIRS = `TAPS * `LANES / 8, PAIR_BITS = 8 + 2 * `LANES, COUNTS = `LANES + 1;

  wire [`SHARED_COUNT_BITS-1:0] shared = inputs[2:0];
  wire [4*PAIRS-1:0] digits, own;
  wire [2*PAIRS*`LANES-1:0] weights;
  wire [7*COUNTS-1:0] totals;
  wire [18*COUNTS-1:0] slices;

  bitvgg_count_planes array (digits, own, weights, shared, {totals, slices});

  for (genvar pair = 0; pair < PAIRS; pair = pair + 1) begin : wiring
    assign {weights[2*pair*`LANES+:2*`LANES], own[4*pair+:4], digits[4*pair+:4]} = inputs[3+pair*PAIR_BITS+:PAIR_BITS];
  end

  for (genvar lane = 0; lane < COUNTS; lane = lane + 1) begin : lanes
    if (lane == `LANES || lane % `LANE_STRIDE == 0) begin : checked
      for (genvar plane = 0; plane < 2; plane = plane + 1) begin : planes
        wire [8:0] tree;
        wire [5:0] count = tree[2:0] + {tree[5:3], 1'b0} + {tree[8:6], 2'b0};
        wire [5:0] sums[0:PAIRS];

        for (genvar slice = 0; slice < 9; slice = slice + 1) begin : gathering
          assign tree[slice] = slices[(9*plane+slice)*COUNTS+lane];
        end

`ifdef PLANES
        assign sums[0] = 0;
        for (genvar pair = 0; pair < PAIRS; pair = pair + 1) begin : terms
          wire [1:0] a = {digits[4*pair+2+plane], digits[4*pair+plane]};
          wire [1:0] w = {weights[(2*pair+1)*`LANES+lane%`LANES], weights[2*pair*`LANES+lane%`LANES]};
          wire [1:0] b = {own[4*pair+2+plane], own[4*pair+plane]};
          wire is_copy = shared[`SHARED_COUNT_FIRST_COPY] && pair / (`LANES / 8) % 3 != 0;
          wire counted = !is_copy && ((&b && shared[`SHARED_COUNT_BOTH]) || (!b && shared[`SHARED_COUNT_NEITHER]));

          assign sums[pair+1] = sums[pair] + (lane == `LANES ? counted : term(a, w));
        end

        always @* assert (count == sums[PAIRS] && count <= PAIRS);
`endif
      end

`ifndef PLANES
      wire [5:0] low = planes[0].count, high = planes[1].count;

      always @* if (low <= PAIRS && high <= PAIRS) assert (totals[7*lane+:7] == low + 2 * high);
`endif
    end
  end

  function term(input [1:0] a, w);
    term = ^a ? |(a & w) || w == 2'd0 : &a ? &w : w == 2'd0;
  endfunction

  // The three identities at the top of count.x, on any one pair.
  wire [1:0] a = digits[1:0], w = weights[1:0];
  wire [3:0] ones = (a[0] && w[0]) + (a[1] && w[1]), zeros = (a[0] && !w[0]) + (a[1] && !w[1]);
  wire [3:0] one_term = term(a, w), both_zero = w == 2'd0, both = &a, neither = a == 2'd0;

  always @* begin
    for_signs: assert (ones - zeros == (one_term << 1) + both + neither - 4'd1 - (both_zero << 1));
    for_a_plane: assert (ones == one_term + both - both_zero);
    for_the_offset: assert (-ones - zeros == neither - both - 4'd1);
    cover (totals[7*`LANES+:7] == 3 * PAIRS);
  end
endmodule
