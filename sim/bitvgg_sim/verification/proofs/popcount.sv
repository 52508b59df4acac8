// The compressor trees equal the plain sums that popcount.x states, for every window and tile.
//
// A BDD of both bit planes at once is too large on `full`, so there are two steps. With `PLANES set:
// each plane's tree equals that plane's sum. Without: the count is the low plane plus twice the high one.
`include "bitvgg_defs.vh"

// One input of two 2-bit digits and their weights for each pair. BDDs stay small only in this order.
module popcount_proof (
    input wire [`TAPS*`LANES/2*(4+2*`LANES)-1:0] pairs
);
  localparam PAIRS = `TAPS * `LANES / 8, PAIR_BITS = 4 + 2 * `LANES, COUNTS = `LANES + 1;

  wire [`TAPS*`WORD_BITS-1:0] window;
  wire [`TILE_BITS-1:0] tile;
  wire [4*25*COUNTS-1:0] out;

  counts array (.*);

  for (genvar quarter = 0; quarter < 4; quarter = quarter + 1) begin : quarters
    wire [ 7*COUNTS-1:0] totals;
    wire [18*COUNTS-1:0] slices;

    assign {totals, slices} = out[quarter*25*COUNTS+:25*COUNTS];

    for (genvar pair = 0; pair < PAIRS; pair = pair + 1) begin : wiring
      localparam DIGIT = 8 * pair + quarter;
      wire [PAIR_BITS-1:0] bits = pairs[(quarter*PAIRS+pair)*PAIR_BITS+:PAIR_BITS];
      assign {window[2*(DIGIT+4)+:2], window[2*DIGIT+:2]} = bits[3:0];
      assign {tile[(DIGIT+4)*`LANES+:`LANES], tile[DIGIT*`LANES+:`LANES]} = bits[PAIR_BITS-1:4];
    end

    for (genvar lane = 0; lane < COUNTS; lane = lane + 1) begin : lanes
      if (lane == `LANES || (lane + quarter) % `LANE_STRIDE == 0) begin : checked
        for (genvar plane = 0; plane < 2; plane = plane + 1) begin : planes
          wire [8:0] tree;
          wire [5:0] count = tree[2:0] + {tree[5:3], 1'b0} + {tree[8:6], 2'b0};
          wire [6:0] sums[0:PAIRS];

          for (genvar slice = 0; slice < 9; slice = slice + 1) begin : gathering
            assign tree[slice] = slices[(9*plane+slice)*COUNTS+lane];
          end

          assign sums[0] = 0;
          for (genvar pair = 0; pair < PAIRS; pair = pair + 1) begin : terms
            localparam DIGIT = 8 * pair + quarter;
            wire [2:0] a0 = window[2*DIGIT+plane], a1 = window[2*(DIGIT+4)+plane];
            wire w0 = tile[DIGIT*`LANES+lane%`LANES], w1 = tile[(DIGIT+4)*`LANES+lane%`LANES];
            wire [2:0] products = (w0 ? a0 : -a0) + (w1 ? a1 : -a1);
            wire [2:0] offset = w0 || w1 ? 3'd0 : 3'd2;
            wire [2:0] twice_term = lane == `LANES ? (a0 ^ a1) << 1 : products + (a0 ^ a1) + offset;
            assign sums[pair+1] = sums[pair] + twice_term;
          end

`ifdef PLANES
          always @* assert ({count, 1'b0} == sums[PAIRS] && count <= PAIRS);
`endif
        end

`ifndef PLANES
        wire [5:0] low = planes[0].count, high = planes[1].count;

        always @* if (low <= PAIRS && high <= PAIRS) assert (totals[7*lane+:7] == low + 2 * high);
`endif
      end
    end

    always @* cover (totals[7*`LANES+:7] == 3 * PAIRS);
  end
endmodule
