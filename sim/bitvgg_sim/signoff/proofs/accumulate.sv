// From a lane's four counts to its next sum, through scale, share and weigh: a step adds its plane's products,
// by the identities of count.x. A negative share lacks one, which the compiler folds into the bias.
`include "bitvgg_defs.vh"

module accumulate_proof (
    input wire                         clk, first, resume, channelwise,
    input wire [                 27:0] counts, shared_counts,
    input wire [                  1:0] bits_log2, shared,
    input wire [                  2:0] plane,
    input wire [`ACCUMULATOR_BITS-1:0] running, bias, resumed, channel
);
  wire [13:0] total, shared_total;
  wire [18:0] share, product;
  wire [`ACCUMULATOR_BITS-1:0] out;
  wire is_signs = shared == `SHARED_DIFFERENT;
  wire [1:0] term = channelwise ? `TERM_CHANNEL : plane[2] ? `TERM_HIGH_PLANE : `TERM_LOW_PLANE;

  bitvgg_scale scale (clk, counts, bits_log2, total);
  bitvgg_scale scale_shared (clk, shared_counts, bits_log2, shared_total);
  bitvgg_share sharing (shared_total, shared, plane[1:0], share);
  bitvgg_weigh weigh (clk, total, is_signs ? 2'd1 : plane[1:0], share, product);
  bitvgg_accumulate accumulate (.*);

  function [31:0] joined(input [27:0] q);
    case (bits_log2)
      3:       joined = (q[6:0] + 4 * q[13:7]) + 16 * (q[20:14] + 4 * q[27:21]);
      2:       joined = (q[6:0] + 4 * q[13:7]) + (q[20:14] + 4 * q[27:21]);
      default: joined = (q[6:0] + q[13:7]) + (q[20:14] + q[27:21]);
    endcase
  endfunction

  wire [31:0] own = total, common = shared_total, lack = plane[2] ? 16 : 1;
  wire [31:0] products = is_signs ? 2 * own - common - 1 :
      shared == `SHARED_BOTH ? own + common << plane : (own - common << plane) - lack;
  wire [31:0] base = !first ? running : resume ? resumed : bias;

  always @* begin
    signs_have_one_plane: assume (!is_signs || plane == 0);
    digits_count_by_their_place: assert (total == joined(counts));
    adds_the_products: assert (out == base + (channelwise ? channel : products));
    cover (plane == 7 && !channelwise && shared == `SHARED_EITHER && products[31] && bits_log2 == 3);
  end
endmodule
