// A first-word-fall-through FIFO in LUT RAM. `in_ready` and `out_valid` come straight from registers,
// so it also cuts the timing paths between its two sides.
`default_nettype none

module bitvgg_fifo #(
    parameter WIDTH = 8,
    parameter DEPTH = 32  // a power of two
) (
    input  wire             clk,
    input  wire             rst,
    input  wire             in_valid,
    output wire             in_ready,
    input  wire [WIDTH-1:0] in_data,
    output reg              out_valid,
    input  wire             out_ready,
    output wire [WIDTH-1:0] out_data
);
  localparam INDEX_BITS = $clog2(DEPTH);

  (* ram_style = "distributed" *) reg [WIDTH-1:0] items[0:DEPTH-1];
  reg [INDEX_BITS-1:0] head, tail;
  reg [INDEX_BITS:0] count;

  wire push = in_valid && in_ready;
  wire pop = out_valid && out_ready;

  assign in_ready = !count[INDEX_BITS];
  assign out_data = items[head];

  always @(posedge clk) begin
    if (push) items[tail] <= in_data;
    if (rst) begin
      head <= 0;
      tail <= 0;
      count <= 0;
      out_valid <= 1'b0;
    end else begin
      if (push) tail <= tail + 1'b1;
      if (pop) head <= head + 1'b1;
      if (push != pop) begin
        count <= push ? count + 1'b1 : count - 1'b1;
        out_valid <= push || count != 1;
      end
    end
  end
endmodule

`default_nettype wire
