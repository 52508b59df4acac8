// Turns a COMPUTE and its WALK into steps for the conv core, one a cycle. From the outside in:
//
//     group (its parameters first), row, column, pool row, pool column, kernel row, kernel column, word, plane
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_walker (
    input  wire                      clk,
    input  wire                      rst,
    input  wire                      start,
    input  wire [ `COMPUTE_BITS-1:0] compute,      // steady while busy
    input  wire [    `WALK_BITS-1:0] walk,
    output wire                      busy,
    input  wire                      ready,        // for a step that sums
    output wire                      row_done,
    output wire                      result_made,
    output reg                       step_valid,
    output reg  [`POSITION_BITS-1:0] position,
    output reg  [`STEP_CONTROL_BITS-1:0] step
);
  localparam [`TAPS-1:0] ALL_TAPS = {`TAPS{1'b1}};

  wire [1:0] form = walk[`WALK_FORM];
  wire [1:0] arithmetic = walk[`WALK_ARITHMETIC];
  wire by_digits = arithmetic == `ARITHMETIC_DIGITS, product = arithmetic == `ARITHMETIC_PRODUCT;
  wire channelwise = arithmetic == `ARITHMETIC_CHANNELWISE || product;

  reg active;
  reg [1:0] parameter_tiles_left;
  reg [2:0] parameter_wait;

  wire is_parameters = parameter_tiles_left != 0;
  wire reads_parameters = active && is_parameters && parameter_wait == 0;
  wire sums = active && !is_parameters && ready;

  assign busy = start || active;

  reg last_plane;
  wire last_word, last_kernel_column, last_kernel_row;
  wire planes_done = sums && last_plane;
  wire words_done, kernel_row_done, sum_done, pool_row_done, result_done, group_done, all_done;
  wire [4:0] unused_lasts;

  // Each is (clk, start, last turn, advance, last, done).
  bitvgg_loop words (clk, start, walk[`WALK_LAST_WORD], planes_done, last_word, words_done);
  bitvgg_loop kernel_columns (clk, start, walk[`WALK_LAST_KERNEL_COLUMN], words_done, last_kernel_column, kernel_row_done);
  bitvgg_loop kernel_rows (clk, start, walk[`WALK_LAST_KERNEL_ROW], kernel_row_done, last_kernel_row, sum_done);
  bitvgg_loop #(8) pool_columns (clk, start, walk[`WALK_LAST_POOL_COLUMN], sum_done, unused_lasts[0], pool_row_done);
  bitvgg_loop #(8) pool_rows (clk, start, walk[`WALK_LAST_POOL_ROW], pool_row_done, unused_lasts[1], result_done);
  bitvgg_loop columns (clk, start, compute[`COMPUTE_LAST_COLUMN], result_done, unused_lasts[2], row_done);
  bitvgg_loop rows (clk, start, compute[`COMPUTE_LAST_ROW], row_done, unused_lasts[3], group_done);
  bitvgg_loop groups (clk, start, compute[`COMPUTE_LAST_GROUP], group_done, unused_lasts[4], all_done);

  assign result_made = result_done && !compute[`COMPUTE_UNFINISHED];

  wire [`THIRDS_BITS-1:0] y, x;

  bitvgg_axis down (
      .clk            (clk),
      .origin         (compute[`COMPUTE_Y]),
      .result_hop     (walk[`WALK_ROW_HOP]),
      .last_repeat    (walk[`WALK_LAST_ROW_REPEAT]),
      .first_repeat   (compute[`COMPUTE_ROW_REPEAT]),
      .pool_hop       (walk[`WALK_POOL_ROW_HOP]),
      .kernel_by_three(form == `FORM_SQUARE),
      .restart        ({group_done, result_done, sum_done} | {3{start}}),
      .advance        ({row_done, pool_row_done, kernel_row_done}),
      .position       (y)
  );

  bitvgg_axis across (
      .clk            (clk),
      .origin         (compute[`COMPUTE_X]),
      .result_hop     (walk[`WALK_COLUMN_HOP]),
      .last_repeat    (walk[`WALK_LAST_COLUMN_REPEAT]),
      .first_repeat   (compute[`COMPUTE_COLUMN_REPEAT]),
      .pool_hop       (walk[`WALK_POOL_COLUMN_HOP]),
      .kernel_by_three(form == `FORM_SQUARE || form == `FORM_ROW),
      .restart        ({row_done, pool_row_done, kernel_row_done} | {3{start}}),
      .advance        ({result_done, sum_done, words_done}),
      .position       (x)
  );

  reg first, first_plane;
  reg [2:0] plane;
  reg [`PLACE_BITS-1:0] place;
  reg [`SLOT_BITS-1:0] slot;
  reg [`COORDINATE_BITS-1:0] word;
  reg [`COUNT_BITS-1:0] group;
  reg [`WEIGHT_ADDRESS_BITS-1:0] parameter_address, weight_address, group_weight_address;

  wire in_tail = walk[`WALK_TRIPLE_TAIL] && last_word, triple = form == `FORM_TRIPLE || in_tail;
  wire two_tiles = by_digits && !triple;
  wire [3:0] next_plane = {1'b0, plane} + 1'b1;
  wire [`COORDINATE_BITS-1:0] words_at_once = channelwise || form == `FORM_SQUARE ? 1 : form == `FORM_PIXEL ? 9 : 3;
  // A channelwise group is four quarters, and a word holds one, two or four of them.
  wire [`COUNT_BITS+1:0] own_word = {group, word[1:0]} >> ~walk[`WALK_INPUT_BITS_LOG2];
  // A tile of factors serves four quarters, or two. The tiles of bytes serve all their digits.
  wire leaves_tile = channelwise ? last_word || (`PARAMETER_TILES == 2 && word[0]) : !by_digits || last_plane;
  wire [`WEIGHT_ADDRESS_BITS-1:0] tiles_at_once = two_tiles ? 2 : 1;
  wire [`WEIGHT_ADDRESS_BITS-1:0] odd_tile = two_tiles && plane[0] ? 1 : 0;
  wire [`PLACE_BITS-1:0] both_factor = first_plane ? walk[`WALK_BOTH_FACTOR] : 0;
  wire [`PLACE_BITS-1:0] neither_factor = last_plane ? walk[`WALK_NEITHER_FACTOR] : 0;
  wire [`SHARED_COUNT_BITS-1:0] shared;

  assign shared[`SHARED_COUNT_BOTH] = both_factor != 0;
  assign shared[`SHARED_COUNT_NEITHER] = neither_factor != 0;
  assign shared[`SHARED_COUNT_FIRST_COPY] = triple;

  always @(posedge clk) begin
    // Each quarter has a first step of its own.
    first <= start || sum_done || (first && !(channelwise ? words_done : sums));
    first_plane <= start || planes_done || (first_plane && !sums);

    if (start || planes_done) place <= {{(`PLACE_BITS - 2) {1'b0}}, walk[`WALK_FIRST_PLACE]};
    else if (sums) place <= triple ? place << 2 : place << 1;

    if (start || planes_done) plane <= 0;
    else if (sums) plane <= next_plane[2:0];

    if (start || planes_done) last_plane <= walk[`WALK_LAST_PLANE] == 0;
    else if (sums) last_plane <= next_plane == (in_tail ? 4'd3 : walk[`WALK_LAST_PLANE]);

    if (start || words_done) word <= 0;
    else if (planes_done) word <= word + words_at_once;

    if (start) slot <= 0;
    else if (sum_done) slot <= slot + 1'b1;

    if (start) group <= 0;
    else if (group_done) group <= group + 1'b1;

    if (start) parameter_tiles_left <= compute[`COMPUTE_RESUME] ? 2'd0 : `PARAMETER_TILES;
    else if (group_done) parameter_tiles_left <= `PARAMETER_TILES;
    else if (reads_parameters) parameter_tiles_left <= parameter_tiles_left - 1'b1;

    if (start) parameter_address <= compute[`COMPUTE_PARAMETER_ADDRESS];
    else if (reads_parameters) parameter_address <= parameter_address + 1'b1;

    if (start) weight_address <= compute[`COMPUTE_WEIGHT_ADDRESS];
    else if (sum_done && !group_done) weight_address <= group_weight_address;
    else if (sums && leaves_tile && !walk[`WALK_ONE_TILE]) weight_address <= weight_address + tiles_at_once;

    if (start) group_weight_address <= compute[`COMPUTE_WEIGHT_ADDRESS];
    else if (is_parameters) group_weight_address <= weight_address;

    if (rst) begin
      active <= 1'b0;
      parameter_wait <= 0;
      step_valid <= 1'b0;
    end else begin
      active <= start || (active && !all_done);
      if (reads_parameters && parameter_tiles_left == 1) parameter_wait <= `PARAMETER_SPACING - 1;
      else if (parameter_wait != 0) parameter_wait <= parameter_wait - 1'b1;
      step_valid <= reads_parameters || sums;
    end
  end

  always @(posedge clk) begin
    position[`POSITION_SOURCE] <= compute[`COMPUTE_SOURCE];
    position[`POSITION_Y] <= y;
    position[`POSITION_X] <= x;
    position[`POSITION_WORD] <= compute[`COMPUTE_WORD] + (channelwise ? own_word[`COORDINATE_BITS-1:0] : word);
    position[`POSITION_FORM] <= in_tail ? `FORM_TRIPLE : form;
    position[`POSITION_TAPS] <= (last_kernel_row ? walk[`WALK_BOTTOM_TAPS] : ALL_TAPS) &
        (last_kernel_column ? walk[`WALK_RIGHT_TAPS] : ALL_TAPS) &
        (last_word || channelwise ? walk[`WALK_LAST_WORD_TAPS] : ALL_TAPS);

    step[`STEP_CONTROL_WEIGHT_ADDRESS] <= is_parameters ? parameter_address : weight_address + odd_tile;
    step[`STEP_CONTROL_IS_PARAMETERS] <= is_parameters;
    step[`STEP_CONTROL_SAME_WORDS] <= is_parameters || !first_plane;
    step[`STEP_CONTROL_PAD_BYTE] <= walk[`WALK_PAD_BYTE];
    step[`STEP_CONTROL_INPUT_BITS_LOG2] <= walk[`WALK_INPUT_BITS_LOG2];
    step[`STEP_CONTROL_DIGITS] <= by_digits ? {4{triple ? plane[1:0] : plane[2:1]}} : {2'd3, 2'd2, 2'd1, 2'd0};
    step[`STEP_CONTROL_PLACE] <= place;
    step[`STEP_CONTROL_FOLDS_LOG2] <= walk[`WALK_FOLDS_LOG2];
    step[`STEP_CONTROL_SHARED] <= shared;
    step[`STEP_CONTROL_SHARED_FACTOR] <= both_factor | neither_factor;
    step[`STEP_CONTROL_CHANNELWISE] <= channelwise;
    step[`STEP_CONTROL_TIMES_KEPT] <= product;
    step[`STEP_CONTROL_QUARTER] <= word[1:0];
    step[`STEP_CONTROL_FIRST] <= first;
    step[`STEP_CONTROL_RESUME] <= compute[`COMPUTE_RESUME];
    step[`STEP_CONTROL_SLOT] <= slot;
    step[`STEP_CONTROL_ENDS_SUM] <= sum_done;
    step[`STEP_CONTROL_LAST] <= sum_done && !compute[`COMPUTE_UNFINISHED];
    step[`STEP_CONTROL_SKIP_PADDING] <= walk[`WALK_SKIP_PADDING];
    step[`STEP_CONTROL_LAST_OF_POOL] <= result_done;
    step[`STEP_CONTROL_FINISH] <= walk[`WALK_FINISH];
  end

  wire unused_fields = &{compute, walk, own_word};
endmodule

`default_nettype wire
