// Hands each instruction, in order, to its unit, and holds it there while it runs.
// END waits for everything, then moves the input and output regions on to the next image.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_dispatcher (
    input  wire                             clk,
    input  wire                             rst,                // the settings are taken during reset
    input  wire [       `SETTINGS_BITS-1:0] settings,
    input  wire                             instruction_valid,
    output wire                             instruction_taken,
    input  wire [64*`INSTRUCTION_BEATS-1:0] instruction,
    input  wire                             loading,
    input  wire                             walking,
    input  wire                             reading_residual,
    input  wire                             writing,
    input  wire                             storing,            // DDR has writes to acknowledge
    output reg                              load_start,
    output reg  [       `LOAD_MAP_BITS-1:0] load,
    output reg  [                     31:7] load_base,
    output reg                              compute_start,
    output reg  [        `COMPUTE_BITS-1:0] compute,
    output reg  [           `WALK_BITS-1:0] walk,
    output reg  [          `BLOCK_BITS-1:0] residual_block,
    output reg                              store_start,
    output reg  [          `STORE_BITS-1:0] store,
    output reg  [                     31:7] store_base,
    output reg  [                     31:7] store_size,
    output reg  [       `ADDITION_BITS-1:0] addition,
    output wire [                      7:0] oldest_layer,
    output reg                              finished
);
  wire [2:0] opcode = instruction[`INSTRUCTION_OPCODE];
  wire [7:0] layer = instruction[`INSTRUCTION_LAYER];
  wire is_load = opcode == `OPCODE_LOAD_MAP || opcode == `OPCODE_LOAD_WEIGHTS || opcode == `OPCODE_LOAD_TABLE;
  wire may_start = instruction_valid && !(instruction[`INSTRUCTION_WAIT_LOADER] && loading) &&
      !(instruction[`INSTRUCTION_WAIT_WALKER] && walking) && !(instruction[`INSTRUCTION_WAIT_WRITER] && writing) &&
      !(instruction[`INSTRUCTION_WAIT_STORES] && storing);
  wire takes_load = may_start && is_load && !loading;
  wire takes_walk = instruction_valid && opcode == `OPCODE_WALK;
  wire takes_residual = instruction_valid && opcode == `OPCODE_RESIDUAL;
  wire takes_compute = may_start && opcode == `OPCODE_COMPUTE && !walking;
  wire takes_store = may_start && opcode == `OPCODE_STORE && !writing;
  wire ends_image = instruction_valid && opcode == `OPCODE_END && !loading && !walking && !writing && !storing;

  assign instruction_taken = takes_load || takes_walk || takes_residual || takes_compute || takes_store || ends_image;

  wire [`TRANSFER_BITS-1:0] transfer = instruction[`MOVE_TRANSFER];
  reg [31:7] image_input, image_output, base, writable_size;
  reg [`WALK_BITS-1:0] next_walk;
  reg [`BLOCK_BITS-1:0] next_block;
  reg [`ADDITION_BITS-1:0] next_addition;

  always @* begin
    case (transfer[`TRANSFER_REGION])
      `REGION_CONSTANTS: {base, writable_size} = {settings[`SETTINGS_CONSTANTS_ADDRESS], 25'd0};
      `REGION_INPUT:     {base, writable_size} = {image_input, 25'd0};
      `REGION_OUTPUT:    {base, writable_size} = {image_output, settings[`SETTINGS_OUTPUT_STRIDE]};
      `REGION_SCRATCH:   {base, writable_size} = {settings[`SETTINGS_SCRATCH_ADDRESS], settings[`SETTINGS_SCRATCH_SIZE]};
    endcase
  end

  // An idle unit's registers follow the next instruction, which keeps the decision off most enables.
  always @(posedge clk) begin
    if (!loading) load <= instruction[`LOAD_MAP_BITS-1:0];
    if (!walking) compute <= instruction[`COMPUTE_BITS-1:0];
    if (!writing) store <= instruction[`STORE_BITS-1:0];
    if (takes_load) load_base <= base;
    if (takes_walk) next_walk <= instruction[`WALK_BITS-1:0];
    if (takes_compute) walk <= next_walk;
    if (takes_residual) {next_block, next_addition} <= {instruction[`RESIDUAL_BLOCK], instruction[`RESIDUAL_ADDITION]};
    if (!reading_residual) residual_block <= next_block;
    if (takes_store) {store_base, store_size, addition} <= {base, writable_size, next_addition};
  end

  reg [31:0] images_left;
  reg [7:0] newest_layer, stored_layer;
  reg image_ended;

  always @(posedge clk) begin
    if (rst) begin
      {load_start, compute_start, store_start, image_ended, finished} <= 0;
      images_left <= settings[`SETTINGS_IMAGES];
      image_input <= settings[`SETTINGS_INPUT_ADDRESS];
      image_output <= settings[`SETTINGS_OUTPUT_ADDRESS];
      {newest_layer, stored_layer} <= 0;
    end else begin
      {load_start, compute_start, store_start} <= {takes_load, takes_compute, takes_store};
      image_ended <= ends_image;
      finished <= image_ended && images_left == 1;
      if (image_ended) begin
        images_left <= images_left - 1'b1;
        image_input <= image_input + settings[`SETTINGS_INPUT_STRIDE];
        image_output <= image_output + settings[`SETTINGS_OUTPUT_STRIDE];
      end
      if (takes_load || takes_compute) newest_layer <= layer;
      if (takes_store) stored_layer <= layer;
    end
  end

  assign oldest_layer = writing || storing ? stored_layer : walking ? compute[`INSTRUCTION_LAYER] : newest_layer;

  wire unused_fields = &{instruction, transfer, settings};
endmodule

`default_nettype wire
