// The flags tell the count, and any one item comes out unchanged, after exactly those before it.
module fifo_proof (
    input wire       clk, reset, in_valid, out_ready, follow,
    input wire [1:0] in_data
);
  localparam DEPTH = 4;

  wire rst, in_ready, out_valid;
  wire [1:0] out_data;
  wire push = in_valid && in_ready, pop = out_valid && out_ready;

  proof_reset resets (clk, reset, rst);
  bitvgg_fifo #(.WIDTH(2), .DEPTH(DEPTH)) fifo (.*);

  reg following;
  reg [1:0] followed;
  reg [3:0] count, ahead;

  always @(posedge clk) begin
    count <= rst ? 0 : count + push - pop;
    if (!following) {followed, ahead} <= {in_data, count - pop};
    else ahead <= ahead - pop;
    following <= !rst && (following ? !(pop && ahead == 0) : push && follow);
  end

  axi_channel_rules #(2) output_side (clk, rst, out_valid, out_ready, out_data);

  always @* if (!rst) begin
    valid_when_not_empty: assert (out_valid == (count != 0));
    ready_when_not_full: assert (in_ready == (count != DEPTH));
    keeps_order_and_data: assert (!(following && ahead == 0) || out_data == followed);
    fills: cover (count == DEPTH);
    delivers_while_taking: cover (following && ahead == 0 && pop && push && count > 1);
  end
endmodule
