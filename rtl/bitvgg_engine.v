// Runs a program: the fetcher, the dispatcher, its three units and their RAMs. All are in reset while halted.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_engine (
    input  wire                      clk,
    input  wire                      halt,
    input  wire [`SETTINGS_BITS-1:0] settings,
    output wire                      finished,
    output wire                      step_valid,
    output wire                      out_of_bounds,
    output wire [               7:0] oldest_layer,
    output wire                      fetch_valid,
    input  wire                      fetch_ready,
    output wire [              31:3] fetch_address,
    input  wire                      fetch_beat_valid,
    output wire                      load_valid,
    input  wire                      load_ready,
    output wire [              31:3] load_address,
    output wire [               3:0] load_last_beat,
    input  wire                      load_beat_valid,
    output wire                      load_beat_ready,
    input  wire [              63:0] beat,
    input  wire                      beat_ends_burst,
    output wire                      store_valid,
    input  wire                      store_ready,
    output wire [              31:3] store_address,
    output wire [               3:0] store_last_beat,
    output wire                      store_word_valid,
    input  wire                      store_word_ready,
    output wire [    `WORD_BITS-1:0] store_word,
    input  wire                      writes_pending
);
  wire fetcher_rst, dispatcher_rst, units_rst;

  bitvgg_copy fetcher_reset (clk, halt, fetcher_rst);
  bitvgg_copy dispatcher_reset (clk, halt, dispatcher_rst);
  bitvgg_copy units_reset (clk, halt, units_rst);

  wire instruction_valid, instruction_taken;
  wire [64*`INSTRUCTION_BEATS-1:0] instruction;

  wire load_start, loading, row_loaded, compute_start, walking, store_start, writing;
  wire [`LOAD_MAP_BITS-1:0] load;
  wire [`COMPUTE_BITS-1:0] compute;
  wire [`WALK_BITS-1:0] walk;
  wire [`STORE_BITS-1:0] store;
  wire [31:7] load_base, store_base, store_size;

  wire reading_residual, residual_taken;
  wire [`BLOCK_BITS-1:0] residual_block;
  wire [`ADDITION_BITS-1:0] addition;
  wire [`WORD_BITS+1:0] residual;

  wire loaded_ready, result_ready, result_valid, result_taken;
  wire [`TAPS-1:0] loaded_banks, result_banks;
  wire [`MAP_ADDRESS_BITS-1:0] loaded_address, result_address;
  wire [`WORD_BITS-1:0] loaded_word;
  wire [4*`WORD_BITS-1:0] result;
  wire [`TAPS*`MAP_ADDRESS_BITS-1:0] map_addresses;
  wire [`TAPS*`WORD_BITS-1:0] map_words;

  wire weights_valid, entry_valid, weight_read_valid;
  wire [63:0] loaded_beat;
  wire [`WEIGHT_ADDRESS_BITS-1:0] weight_address;
  wire [`TILE_BITS-1:0] weight_tile;

  bitvgg_fetcher fetcher (
      .clk              (clk),
      .rst              (fetcher_rst),
      .program_address  (settings[`SETTINGS_PROGRAM_ADDRESS]),
      .program_length   (settings[`SETTINGS_PROGRAM_LENGTH]),
      .images           (settings[`SETTINGS_IMAGES]),
      .request_valid    (fetch_valid),
      .request_ready    (fetch_ready),
      .request_address  (fetch_address),
      .beat_valid       (fetch_beat_valid),
      .beat             (beat),
      .instruction_valid(instruction_valid),
      .instruction_taken(instruction_taken),
      .instruction      (instruction)
  );

  bitvgg_dispatcher dispatcher (
      .clk              (clk),
      .rst              (dispatcher_rst),
      .settings         (settings),
      .instruction_valid(instruction_valid),
      .instruction_taken(instruction_taken),
      .instruction      (instruction),
      .loading          (loading),
      .walking          (walking),
      .reading_residual (reading_residual),
      .writing          (writing),
      .storing          (writes_pending),
      .load_start       (load_start),
      .load             (load),
      .load_base        (load_base),
      .compute_start    (compute_start),
      .compute          (compute),
      .walk             (walk),
      .residual_block   (residual_block),
      .store_start      (store_start),
      .store            (store),
      .store_base       (store_base),
      .store_size       (store_size),
      .addition         (addition),
      .oldest_layer     (oldest_layer),
      .finished         (finished)
  );

  bitvgg_loader loader (
      .clk              (clk),
      .rst              (units_rst),
      .start            (load_start),
      .instruction      (load),
      .base             (load_base),
      .busy             (loading),
      .row_loaded       (row_loaded),
      .request_valid    (load_valid),
      .request_ready    (load_ready),
      .request_address  (load_address),
      .request_last_beat(load_last_beat),
      .beat_valid       (load_beat_valid),
      .beat_ready       (load_beat_ready),
      .beat             (beat),
      .beat_ends_burst  (beat_ends_burst),
      .map_banks        (loaded_banks),
      .map_ready        (loaded_ready),
      .map_address      (loaded_address),
      .map_word         (loaded_word),
      .weights_valid    (weights_valid),
      .entry_valid      (entry_valid),
      .word             (loaded_beat)
  );

  bitvgg_compute_unit compute_unit (
      .clk              (clk),
      .rst              (units_rst),
      .start            (compute_start),
      .compute          (compute),
      .walk             (walk),
      .residual_block   (residual_block),
      .busy             (walking),
      .reading_residual (reading_residual),
      .step_valid       (step_valid),
      .load_start       (load_start),
      .loading          (loading),
      .row_loaded       (row_loaded),
      .map_addresses    (map_addresses),
      .map_words        (map_words),
      .weight_read_valid(weight_read_valid),
      .weight_address   (weight_address),
      .weight_tile      (weight_tile),
      .result_valid     (result_valid),
      .result           (result),
      .result_taken     (result_taken),
      .residual         (residual),
      .residual_taken   (residual_taken)
  );

  bitvgg_result_writer writer (
      .clk              (clk),
      .rst              (units_rst),
      .start            (store_start),
      .instruction      (store),
      .base             (store_base),
      .size             (store_size),
      .busy             (writing),
      .out_of_bounds    (out_of_bounds),
      .fill_start       (load_start),
      .fill_table       (load[`LOAD_TABLE_TABLE]),
      .fill_valid       (entry_valid),
      .fill_word        (loaded_beat[`WORD_BITS-1:0]),
      .result_valid     (result_valid),
      .result           (result),
      .result_taken     (result_taken),
      .addition         (addition),
      .residual         (residual),
      .residual_taken   (residual_taken),
      .map_banks        (result_banks),
      .map_ready        (result_ready),
      .map_address      (result_address),
      .word             (store_word),
      .word_valid       (store_word_valid),
      .word_ready       (store_word_ready),
      .request_valid    (store_valid),
      .request_ready    (store_ready),
      .request_address  (store_address),
      .request_last_beat(store_last_beat)
  );

  bitvgg_map_ram map_ram (
      .clk           (clk),
      .rst           (units_rst),
      .read_addresses(map_addresses),
      .read_words    (map_words),
      .result_banks  (result_banks),
      .result_ready  (result_ready),
      .result_address(result_address),
      .result_word   (store_word),
      .load_banks    (loaded_banks),
      .load_ready    (loaded_ready),
      .load_address  (loaded_address),
      .load_word     (loaded_word)
  );

  bitvgg_weight_ram weight_ram (
      .clk         (clk),
      .fill_start  (load_start),
      .fill        (load[`LOAD_WEIGHTS_BITS-1:0]),
      .fill_valid  (weights_valid),
      .fill_beat   (loaded_beat),
      .read_valid  (weight_read_valid),
      .read_address(weight_address),
      .tile        (weight_tile)
  );
endmodule

`default_nettype wire
