// The conv core: each step reads nine words and one tile, and adds their products to the sums of LANES output
// channels. It takes a step in any cycle, and nothing can stall it, so no enable crosses the array.
//
//     cycle   0 1      2       3 4      5 6 7 8   9       10     11      12           13 … 18      19
//             locate   banks   window   count     scale   fold   weigh   accumulate   requantize   codes
//                                       channelwise ………………………
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_conv_core (
    input  wire                               clk,
    input  wire                               rst,
    input  wire                               step_valid,
    input  wire [         `POSITION_BITS-1:0] position,
    input  wire [     `STEP_CONTROL_BITS-1:0] step,
    output wire [`TAPS*`MAP_ADDRESS_BITS-1:0] map_addresses,
    input  wire [       `TAPS*`WORD_BITS-1:0] map_words,          // one cycle after the addresses
    output wire                               weight_read_valid,
    output wire [   `WEIGHT_ADDRESS_BITS-1:0] weight_address,
    input  wire [             `TILE_BITS-1:0] weight_tile,        // two cycles after the read
    output wire                               codes_coming,       // in the next cycle
    output wire [     `STEP_CONTROL_BITS-1:0] coming_step,        // `skip_padding` now means: skip these
    output wire [      `LANES*`CODE_BITS-1:0] codes
);
  localparam LAST = `AT_POOL - 1;

  wire [`LOCATION_BITS-1:0] location;

  // Each step, and whether there is one, by its cycle.
  wire [`STEP_CONTROL_BITS-1:0] at[0:LAST];
  reg [LAST:1] valid;
  reg [2*`TAPS-1:0] columns_with_words;

  always @(posedge clk) begin
    valid <= rst ? 0 : {valid[LAST-1:1], step_valid};
    columns_with_words <= location[`LOCATION_COLUMNS];
  end

  assign at[0] = step;

  genvar n, q, l;
  generate
    for (n = 0; n < LAST; n = n + 1) begin : cycle
      reg [`STEP_CONTROL_BITS-1:0] held;

      always @(posedge clk) begin
        held <= at[n];
        if (n == `AT_BANKS && location[`LOCATION_STARTS_INSIDE]) held[`STEP_CONTROL_SKIP_PADDING] <= 1'b0;
      end

      assign at[n+1] = held;
    end
  endgenerate

  assign map_addresses = location[`LOCATION_ADDRESSES];
  assign weight_read_valid = valid[`AT_ARRAY-2];
  assign weight_address = at[`AT_ARRAY-2][`STEP_CONTROL_WEIGHT_ADDRESS];
  assign codes_coming = valid[LAST] && at[LAST][`STEP_CONTROL_LAST];
  assign coming_step = at[LAST];

  wire [`TAPS*`WORD_BITS-1:0] by_row, taps, dealt;
  wire [28*(`LANES+1)-1:0] counts;
  wire [`ACCUMULATOR_BITS*`LANES/4-1:0] channels;
  wire [13:0] shared_total;
  wire [13+`PLACE_BITS:0] shared_part;

  bitvgg_locate locate (
      .clk(clk),
      .at (position),
      .out(location)
  );

  bitvgg_window window (
      .clk       (clk),
      .rows      (location[`LOCATION_ROWS]),
      .same_words(!valid[`AT_BANKS] || at[`AT_BANKS][`STEP_CONTROL_SAME_WORDS]),
      .columns   (columns_with_words),
      .pad_byte  (at[`AT_ARRAY-1][`STEP_CONTROL_PAD_BYTE]),
      .digits    (at[`AT_ARRAY-1][`STEP_CONTROL_DIGITS]),
      .words     (map_words),
      .by_row    (by_row),
      .kept      (by_row),
      .taps      (taps),
      .dealt     (dealt)
  );

  bitvgg_array array (
      .clk       (clk),
      .next_valid(valid[`AT_ARRAY-1]),
      .next_step (at[`AT_ARRAY-1]),
      .taps      (taps),
      .dealt     (dealt),
      .tile      (weight_tile),
      .counts    (counts),
      .channels  (channels)
  );

  bitvgg_scale scale_shared (
      .clk      (clk),
      .counts   (counts[28*`LANES+:28]),
      .bits_log2(at[`AT_SCALE][`STEP_CONTROL_INPUT_BITS_LOG2]),
      .out      (shared_total)
  );

  // Left to merge, the last adder of its total would move into the DSP, which is slower.
  (* keep_hierarchy = "yes" *)
  bitvgg_share share (
      .clk   (clk),
      .total (shared_total),
      .factor(at[`AT_FOLD][`STEP_CONTROL_SHARED_FACTOR]),
      .out   (shared_part)
  );

  // The lanes register their control, so each field comes from the cycle before its stage.
  wire [`STEP_CONTROL_BITS-1:0] to_add = at[`AT_ACCUMULATE-1], to_write = at[`AT_ACCUMULATE];
  wire [`LANE_CONTROL_BITS-1:0] controls[0:3];

  generate
    for (q = 0; q < 4; q = q + 1) begin : quarter
      wire [`LANE_CONTROL_BITS-1:0] control;
      // Every lane takes a sum's first step, so that none is left unknown. Its own step then starts it again.
      wire takes_part = !to_add[`STEP_CONTROL_CHANNELWISE] || to_add[`STEP_CONTROL_QUARTER] == q ||
          (to_add[`STEP_CONTROL_FIRST] && to_add[`STEP_CONTROL_QUARTER] == 0);

      assign control[`LANE_CONTROL_KEEP_PARAMETERS] =
          valid[`AT_ARRAY-1] && at[`AT_ARRAY-1][`STEP_CONTROL_IS_PARAMETERS];
      assign control[`LANE_CONTROL_INPUT_BITS_LOG2] = at[`AT_SCALE-1][`STEP_CONTROL_INPUT_BITS_LOG2];
      assign control[`LANE_CONTROL_PLACE] = at[`AT_WEIGH-1][`STEP_CONTROL_PLACE];
      assign control[`LANE_CONTROL_READ_SLOT] = at[`AT_ACCUMULATE-2][`STEP_CONTROL_SLOT];
      assign control[`LANE_CONTROL_USE_PARAMETERS] = valid[`AT_ACCUMULATE-1] && to_add[`STEP_CONTROL_IS_PARAMETERS];
      assign control[`LANE_CONTROL_ADD] = valid[`AT_ACCUMULATE-1] && !to_add[`STEP_CONTROL_IS_PARAMETERS] && takes_part;
      assign control[`LANE_CONTROL_FIRST] = to_add[`STEP_CONTROL_FIRST];
      assign control[`LANE_CONTROL_RESUME] = to_add[`STEP_CONTROL_RESUME];
      assign control[`LANE_CONTROL_WRITE] = valid[`AT_ACCUMULATE] && to_write[`STEP_CONTROL_ENDS_SUM];
      assign control[`LANE_CONTROL_WRITE_SLOT] = to_write[`STEP_CONTROL_SLOT];
      assign controls[q] = control;
    end

    // One lane of each quarter: they share their channelwise multipliers, and can be folded together.
    for (l = 0; l < `LANES / 4; l = l + 1) begin : channel
      wire [1:0] folds_log2;
      wire channelwise;
      wire [4*14-1:0] totals;
      wire [4*20-1:0] folded;
      wire [`ACCUMULATOR_BITS-1:0] addend = channelwise ? channels[l*`ACCUMULATOR_BITS+:`ACCUMULATOR_BITS] :
          {{(`ACCUMULATOR_BITS - 14 - `PLACE_BITS) {1'b0}}, shared_part};

      bitvgg_copy #(3) mode (
          .clk  (clk),
          .next ({at[`AT_FOLD-1][`STEP_CONTROL_FOLDS_LOG2], at[`AT_WEIGH-1][`STEP_CONTROL_CHANNELWISE]}),
          .value({folds_log2, channelwise})
      );

      bitvgg_fold fold (
          .clk       (clk),
          .totals    (totals),
          .folds_log2(folds_log2),
          .out       (folded)
      );

      for (q = 0; q < 4; q = q + 1) begin : quarter
        localparam LANE = q * `LANES / 4 + l;

        bitvgg_lane lane (
            .clk         (clk),
            .next_control(controls[q]),
            .tile_slice  (weight_tile[LANE*`SLICE_BITS+:`SLICE_BITS]),
            .counts      (counts[28*LANE+:28]),
            .total       (totals[14*q+:14]),
            .folded      (folded[20*q+:20]),
            .addend      (addend),
            .finish      (at[`AT_ACCUMULATE+1][`STEP_CONTROL_FINISH]),
            .code        (codes[LANE*`CODE_BITS+:`CODE_BITS])
        );
      end
    end
  endgenerate

  wire unused_fields = &{to_add, to_write};
endmodule

`default_nettype wire
