// From four lanes' counts to the first one's next sum, through scale, fold and weigh: each digit and each fold
// counts by its place, and a step adds that total times its plane's place value, and the addend.
`include "bitvgg_defs.vh"

module accumulate_proof (
    input wire                         clk, first, resume,
    input wire [                 27:0] counts,
    input wire [                 55:0] totals,
    input wire [                 19:0] any_total,
    input wire [                  1:0] bits_log2, folds_log2,
    input wire [                  3:0] plane,
    input wire [`ACCUMULATOR_BITS-1:0] running, bias, resumed, addend, product
);
  wire [13:0] total;
  wire [79:0] folded;
  wire [`ACCUMULATOR_BITS-1:0] weighed, out;
  // Past the last plane it is zero, as in a channelwise step.
  wire [`PLACE_BITS-1:0] place = 1 << plane;

  bitvgg_scale scale (clk, counts, bits_log2, total);
  bitvgg_fold fold (clk, totals, folds_log2, folded);
  bitvgg_weigh weigh (clk, any_total, place, addend, weighed);
  bitvgg_accumulate accumulate (.*);

  function [31:0] joined(input [27:0] q);
    case (bits_log2)
      3:       joined = (q[6:0] + 4 * q[13:7]) + 16 * (q[20:14] + 4 * q[27:21]);
      2:       joined = (q[6:0] + 4 * q[13:7]) + (q[20:14] + 4 * q[27:21]);
      default: joined = (q[6:0] + q[13:7]) + (q[20:14] + q[27:21]);
    endcase
  endfunction

  wire [31:0] own = totals[13:0], second = totals[27:14], third = totals[41:28], fourth = totals[55:42];
  wire [31:0] low = own + (folds_log2 ? 16 * third : 0), high = second + (folds_log2 ? 16 * fourth : 0);
  wire [31:0] base = !first ? running : resume ? resumed : bias;

  always @* begin
    // The most that 36 pairs of bytes can count.
    assume (own <= 9180 && second <= 9180 && third <= 9180 && fourth <= 9180 && folds_log2 < 3);
    digits_count_by_their_place: assert (total == joined(counts));
    folds_count_by_their_place: assert (folded[19:0] == low + (folds_log2 == 2 ? 4 * high : 0));
    other_lanes_keep_theirs: assert (folded[39:20] == high && folded[59:40] == third && folded[79:60] == fourth);
    planes_count_by_their_place: assert (weighed == addend + (plane < `PLACE_BITS ? 32'(any_total) << plane : 0));
    adds_the_product: assert (out == base + product);
    cover (plane == 8 && folds_log2 == 2 && folded[19] && bits_log2 == 3);
  end
endmodule
