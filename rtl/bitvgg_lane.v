// One output channel, from the array's counts to its code. The arithmetic is generated; this holds its state:
// the parameters, the running sum, and the sums that wait to be resumed.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_lane (
    input  wire                          clk,
    input  wire [`LANE_CONTROL_BITS-1:0] next_control,
    input  wire [       `SLICE_BITS-1:0] tile_slice,
    input  wire [                  27:0] counts,
    output wire [                  13:0] total,
    input  wire [                  19:0] folded,        // a cycle after the total
    input  wire [ `ACCUMULATOR_BITS-1:0] addend,
    input  wire [      `FINISH_BITS-1:0] finish,
    output wire [        `CODE_BITS-1:0] code
);
  localparam KEPT_BITS = `PARAMETER_TILES * `SLICE_BITS;

  wire [`LANE_CONTROL_BITS-1:0] control;
  wire [`ACCUMULATOR_BITS-1:0] product, sum;

  reg [KEPT_BITS-1:0] kept;
  reg [`CHANNEL_PARAMETERS_BITS-1:0] parameters;
  reg [`ACCUMULATOR_BITS-1:0] running, resumed;
  (* ram_style = "distributed" *) reg [`ACCUMULATOR_BITS-1:0] slots[0:`SUM_SLOTS-1];

  wire [KEPT_BITS+`SLICE_BITS-1:0] shifted = {tile_slice, kept};

  bitvgg_copy #(`LANE_CONTROL_BITS) own_control (clk, next_control, control);

  always @(posedge clk) begin
    if (control[`LANE_CONTROL_KEEP_PARAMETERS]) kept <= shifted[`SLICE_BITS+:KEPT_BITS];
    if (control[`LANE_CONTROL_USE_PARAMETERS]) parameters <= kept[`CHANNEL_PARAMETERS_BITS-1:0];
    if (control[`LANE_CONTROL_ADD]) running <= sum;
    if (control[`LANE_CONTROL_WRITE]) slots[control[`LANE_CONTROL_WRITE_SLOT]] <= running;
    resumed <= slots[control[`LANE_CONTROL_READ_SLOT]];
  end

  bitvgg_scale scale (
      .clk      (clk),
      .counts   (counts),
      .bits_log2(control[`LANE_CONTROL_INPUT_BITS_LOG2]),
      .out      (total)
  );

  bitvgg_weigh weigh (
      .clk   (clk),
      .total (folded),
      .place (control[`LANE_CONTROL_PLACE]),
      .addend(addend),
      .out   (product)
  );

  bitvgg_accumulate accumulate (
      .running(running),
      .bias   (parameters[`CHANNEL_PARAMETERS_BIAS]),
      .resumed(resumed),
      .product(product),
      .first  (control[`LANE_CONTROL_FIRST]),
      .resume (control[`LANE_CONTROL_RESUME]),
      .out    (sum)
  );

  bitvgg_requantize requantize (
      .clk    (clk),
      .running(running),
      .channel(parameters),
      .finish (finish),
      .out    (code)
  );

  wire unused_bits = &shifted[`SLICE_BITS-1:0];
endmodule

`default_nettype wire
