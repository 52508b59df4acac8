// Adding in thirds gives the quotient and the remainder of the plain sum, wrapping with the quotient.
`include "bitvgg_defs.vh"

module axis_proof (
    input wire                    clk, kernel_by_three,
    input wire [ `COUNT_BITS-1:0] last_repeat, first_repeat,
    input wire [`THIRDS_BITS-1:0] origin, result_hop,
    input wire [             2:0] pool_hop, restart, advance
);
  localparam BITS = `THIRDS_BITS + 2, PIXELS = 3 << `THIRDS_BITS - 2;

  wire [`THIRDS_BITS-1:0] position;

  bitvgg_axis axis (.*);

  function [BITS-1:0] pixels(input [`THIRDS_BITS-1:0] thirds);
    pixels = 3 * thirds[`THIRDS_BITS-1:2] + thirds[1:0];
  endfunction

  function [BITS-1:0] sum(input [BITS-1:0] a, b);
    sum = a + b < PIXELS ? a + b : a + b - PIXELS;
  endfunction

  reg started = 1'b0;
  reg [`COUNT_BITS-1:0] made;
  reg [BITS-1:0] result, pool, kernel;

  always @(posedge clk) begin
    if (&restart) started <= 1'b1;
    if (restart[2]) {made, result} <= {first_repeat, pixels(origin)};
    else if (advance[2] && made != last_repeat) made <= made + 1'b1;
    else if (advance[2]) {made, result} <= {`COUNT_BITS'd0, sum(result, pixels(result_hop))};
    pool <= restart[1] ? 0 : sum(pool, advance[1] ? pixels(pool_hop) : 0);
    kernel <= restart[0] ? 0 : sum(kernel, !advance[0] ? 0 : kernel_by_three ? 3 : 1);
  end

  always @* begin
    remainders_are_below_three: assume (origin[1:0] < 3 && result_hop[1:0] < 3 && pool_hop[1:0] < 3);
    if (started) begin
      is_the_plain_sum: assert (position[1:0] < 3 && pixels(position) == sum(sum(result, pool), kernel));
      carries_twice: cover (result == 2 && pool == 2 && kernel == 2);
    end
  end
endmodule
