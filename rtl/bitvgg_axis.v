// The row or the column that a step reads: the sum of its result's, its pool's and its kernel's. All are in
// thirds, a quotient by three above a remainder.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_axis (
    input  wire                    clk,
    input  wire [`THIRDS_BITS-1:0] origin,
    input  wire [`THIRDS_BITS-1:0] result_hop,
    input  wire [ `COUNT_BITS-1:0] last_repeat,     // hop only after so many results
    input  wire [ `COUNT_BITS-1:0] first_repeat,
    input  wire [             2:0] pool_hop,
    input  wire                    kernel_by_three,
    input  wire [             2:0] restart,         // result, pool, kernel
    input  wire [             2:0] advance,
    output wire [`THIRDS_BITS-1:0] position
);
  localparam BLOCK_BITS = `THIRDS_BITS - 2;
  localparam [`THIRDS_BITS-1:0] ZERO = 0, ONE = 1, THREE = 4;

  reg [`THIRDS_BITS-1:0] result, pool, kernel;
  reg [`COUNT_BITS-1:0] repeat_count;

  wire hops = repeat_count == last_repeat;

  always @(posedge clk) begin
    if (restart[2]) repeat_count <= first_repeat;
    else if (advance[2]) repeat_count <= hops ? 0 : repeat_count + 1'b1;

    if (restart[2]) result <= origin;
    else if (advance[2] && hops) result <= sum(result, result_hop, ZERO);

    if (restart[1]) pool <= 0;
    else if (advance[1]) pool <= sum(pool, {{(`THIRDS_BITS - 3) {1'b0}}, pool_hop}, ZERO);

    if (restart[0]) kernel <= 0;
    else if (advance[0]) kernel <= sum(kernel, kernel_by_three ? THREE : ONE, ZERO);
  end

  assign position = sum(result, pool, kernel);

  function [`THIRDS_BITS-1:0] sum(input [`THIRDS_BITS-1:0] a, b, c);
    reg [3:0] carried;
    begin
      carried = add_remainder(add_remainder({2'd0, a[1:0]}, b[1:0]), c[1:0]);
      sum[1:0] = carried[1:0];
      sum[2+:BLOCK_BITS] = a[2+:BLOCK_BITS] + b[2+:BLOCK_BITS] + c[2+:BLOCK_BITS] +
          {{(BLOCK_BITS - 2) {1'b0}}, carried[3:2]};
    end
  endfunction

  // Spelled out, since an adder this small is slower as a carry chain than as a LUT.
  function [3:0] add_remainder(input [3:0] thirds, input [1:0] remainder);
    reg [2:0] ones;
    reg carry;
    begin
      ones = 3'b001 << thirds[1:0];
      carry = (remainder[0] && ones[2]) || (remainder[1] && !ones[0]);
      ones = remainder[1] ? {ones[0], ones[2:1]} : remainder[0] ? {ones[1:0], ones[2]} : ones;
      add_remainder = {thirds[3] || (thirds[2] && carry), thirds[2] != carry, ones[2:1]};
    end
  endfunction
endmodule

`default_nettype wire
