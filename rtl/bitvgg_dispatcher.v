// Hands each instruction, in order, to the loader or the compute unit, and holds it there while it runs.
// END waits for everything, then moves the input and output regions on to the next image.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_dispatcher (
    input  wire                         clk,
    input  wire                         rst,                  // the settings are taken during reset
    input  wire [                 31:0] images,
    input  wire [                 31:7] constants_address,
    input  wire [                 31:7] input_address,
    input  wire [                 31:7] input_stride,
    input  wire [                 31:7] output_address,
    input  wire [                 31:7] output_stride,
    input  wire [                 31:7] scratch_address,
    input  wire [                 31:7] scratch_size,
    input  wire                         instruction_valid,
    output wire                         instruction_taken,
    input  wire [`INSTRUCTION_BITS-1:0] instruction,
    input  wire                         loading,
    input  wire                         computing,
    input  wire                         storing,
    output reg                          load_start,
    output reg  [`INSTRUCTION_BITS-1:0] load_instruction,
    output reg  [                 31:7] load_base,
    output reg                          compute_start,
    output reg  [`INSTRUCTION_BITS-1:0] compute_instruction,
    output reg  [                 31:7] store_base,
    output reg  [                 31:7] store_size,
    output wire [                  7:0] oldest_layer,
    output reg                          finished
);
  wire [2:0] opcode = instruction[`INSTRUCTION_OPCODE];
  wire is_load = opcode == `OPCODE_LOAD_MAP || opcode == `OPCODE_LOAD_WEIGHTS || opcode == `OPCODE_LOAD_TABLE;
  wire all_idle = !loading && !computing;
  wire may_start = instruction_valid && !(instruction[`INSTRUCTION_WAIT_OTHER_UNIT] && !all_idle) &&
      !(instruction[`INSTRUCTION_WAIT_STORES] && storing);
  wire load = may_start && is_load && !loading;
  wire compute = may_start && opcode == `OPCODE_COMPUTE && !computing;
  wire end_image = instruction_valid && opcode == `OPCODE_END && all_idle && !storing;

  assign instruction_taken = load || compute || end_image;

  reg [31:0] images_left;
  reg [31:7] image_input, image_output, base, writable_size;
  reg [7:0] newest_layer;

  always @* begin
    case (instruction[`INSTRUCTION_REGION])
      `REGION_CONSTANTS: {base, writable_size} = {constants_address, 25'd0};
      `REGION_INPUT:     {base, writable_size} = {image_input, 25'd0};
      `REGION_OUTPUT:    {base, writable_size} = {image_output, output_stride};
      `REGION_SCRATCH:   {base, writable_size} = {scratch_address, scratch_size};
    endcase
  end

  // An idle unit's registers follow the next instruction, which keeps the decision off their enables.
  always @(posedge clk) begin
    if (!loading) begin
      load_instruction <= instruction;
      load_base <= base;
    end
    if (!computing) begin
      compute_instruction <= instruction;
      store_base <= base;
      store_size <= writable_size;
    end
  end

  reg [7:0] computed_layer;
  reg image_ended;

  always @(posedge clk) begin
    if (rst) begin
      {load_start, compute_start, image_ended, finished} <= 0;
      images_left <= images;
      image_input <= input_address;
      image_output <= output_address;
      newest_layer <= 0;
      computed_layer <= 0;
    end else begin
      load_start <= load;
      compute_start <= compute;
      image_ended <= end_image;
      finished <= image_ended && images_left == 1;
      if (image_ended) begin
        images_left <= images_left - 1'b1;
        image_input <= image_input + input_stride;
        image_output <= image_output + output_stride;
      end
      if (load || compute) newest_layer <= instruction[`INSTRUCTION_LAYER];
      if (compute) computed_layer <= instruction[`INSTRUCTION_LAYER];
    end
  end

  assign oldest_layer = computing || storing ? computed_layer : newest_layer;
endmodule

`default_nettype wire
