// The compressor trees equal the plain sums that popcount.x states, for every window and tile.
`include "bitvgg_defs.vh"

// One input of two 2-bit digits and their weights for each pair. BDDs stay small only in this order.
module popcount_proof (
    input wire [`TAPS*`LANES/2*(4+2*`LANES)-1:0] pairs
);
  localparam PAIRS = `TAPS * `LANES / 8, PAIR_BITS = 4 + 2 * `LANES, COUNTS = `LANES + 1;

  wire [`TAPS*`WORD_BITS-1:0] window;
  wire [`TILE_BITS-1:0] tile;
  wire [4*COUNTS*7-1:0] out;

  counts array (.*);

  for (genvar quarter = 0; quarter < 4; quarter = quarter + 1) begin : quarters
    for (genvar pair = 0; pair < PAIRS; pair = pair + 1) begin : wiring
      localparam DIGIT = 8 * pair + quarter;
      wire [PAIR_BITS-1:0] bits = pairs[(quarter*PAIRS+pair)*PAIR_BITS+:PAIR_BITS];
      assign {window[2*(DIGIT+4)+:2], window[2*DIGIT+:2]} = bits[3:0];
      assign {tile[(DIGIT+4)*`LANES+:`LANES], tile[DIGIT*`LANES+:`LANES]} = bits[PAIR_BITS-1:4];
    end

    for (genvar lane = 0; lane < COUNTS; lane = lane + 1) begin : lanes
      if (lane == `LANES || (lane + quarter) % `LANE_STRIDE == 0) begin : checked
        wire [6:0] count = out[(quarter*COUNTS+lane)*7+:7];
        wire [7:0] sums[0:PAIRS];

        assign sums[0] = 0;
        for (genvar pair = 0; pair < PAIRS; pair = pair + 1) begin : terms
          localparam DIGIT = 8 * pair + quarter;
          wire [3:0] a0 = window[2*DIGIT+:2], a1 = window[2*(DIGIT+4)+:2];
          wire w0 = tile[DIGIT*`LANES+lane%`LANES], w1 = tile[(DIGIT+4)*`LANES+lane%`LANES];
          wire [3:0] products = (w0 ? a0 : -a0) + (w1 ? a1 : -a1);
          wire [3:0] offset = w0 || w1 ? 4'd0 : 4'd6;
          wire [3:0] twice_term = lane == `LANES ? (a0 ^ a1) << 1 : products + (a0 ^ a1) + offset;
          assign sums[pair+1] = sums[pair] + twice_term;
        end

        always @* assert ({count, 1'b0} == sums[PAIRS]);
      end
    end

    always @* cover (out[(quarter*COUNTS+`LANES)*7+:7] == 3 * PAIRS);
  end
endmodule
