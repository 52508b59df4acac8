// The accelerator: an AXI4-Lite slave for control, and a 64-bit AXI master for the program and data.
// The folder under generated/ that is compiled with it picks the configuration.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_top #(
    parameter CLOCK_KHZ = 100000  // only reported, so that the driver can refuse a faster clock
) (
    (* X_INTERFACE_INFO = "xilinx.com:signal:clock:1.0 aclk CLK" *)
    (* X_INTERFACE_PARAMETER = "ASSOCIATED_BUSIF s_axi:m_axi, ASSOCIATED_RESET aresetn" *)
    input  wire        aclk,
    (* X_INTERFACE_INFO = "xilinx.com:signal:reset:1.0 aresetn RST" *)
    (* X_INTERFACE_PARAMETER = "POLARITY ACTIVE_LOW" *)
    input  wire        aresetn,
    input  wire        s_axi_awvalid,
    output wire        s_axi_awready,
    input  wire [11:0] s_axi_awaddr,
    input  wire        s_axi_wvalid,
    output wire        s_axi_wready,
    input  wire [31:0] s_axi_wdata,
    input  wire [ 3:0] s_axi_wstrb,
    output wire        s_axi_bvalid,
    input  wire        s_axi_bready,
    output wire [ 1:0] s_axi_bresp,
    input  wire        s_axi_arvalid,
    output wire        s_axi_arready,
    input  wire [11:0] s_axi_araddr,
    output wire        s_axi_rvalid,
    input  wire        s_axi_rready,
    output wire [31:0] s_axi_rdata,
    output wire [ 1:0] s_axi_rresp,
    output wire        m_axi_awvalid,
    input  wire        m_axi_awready,
    output wire        m_axi_awid,
    output wire [31:0] m_axi_awaddr,
    output wire [ 7:0] m_axi_awlen,
    output wire [ 2:0] m_axi_awsize,
    output wire [ 1:0] m_axi_awburst,
    output wire [ 3:0] m_axi_awcache,
    output wire [ 2:0] m_axi_awprot,
    output wire        m_axi_wvalid,
    input  wire        m_axi_wready,
    output wire [63:0] m_axi_wdata,
    output wire [ 7:0] m_axi_wstrb,
    output wire        m_axi_wlast,
    input  wire        m_axi_bvalid,
    output wire        m_axi_bready,
    input  wire        m_axi_bid,
    input  wire [ 1:0] m_axi_bresp,
    output wire        m_axi_arvalid,
    input  wire        m_axi_arready,
    output wire        m_axi_arid,
    output wire [31:0] m_axi_araddr,
    output wire [ 7:0] m_axi_arlen,
    output wire [ 2:0] m_axi_arsize,
    output wire [ 1:0] m_axi_arburst,
    output wire [ 3:0] m_axi_arcache,
    output wire [ 2:0] m_axi_arprot,
    input  wire        m_axi_rvalid,
    output wire        m_axi_rready,
    input  wire        m_axi_rid,
    input  wire [63:0] m_axi_rdata,
    input  wire [ 1:0] m_axi_rresp,
    input  wire        m_axi_rlast
);
  localparam [2:0] EIGHT_BYTES = 3'd3;
  localparam [1:0] INCREMENTING = 2'd1, OKAY = 2'd0;
  localparam [3:0] BUFFERABLE_MODIFIABLE = 4'd3;

  assign {s_axi_bresp, s_axi_rresp} = {2{OKAY}};
  assign {m_axi_awid, m_axi_awprot, m_axi_arid, m_axi_arprot} = 0;
  assign {m_axi_awsize, m_axi_awburst, m_axi_awcache} = {EIGHT_BYTES, INCREMENTING, BUFFERABLE_MODIFIABLE};
  assign {m_axi_arsize, m_axi_arburst, m_axi_arcache} = {EIGHT_BYTES, INCREMENTING, BUFFERABLE_MODIFIABLE};
  assign m_axi_wstrb = 8'hff;

  wire unused_ids = &{m_axi_bid, m_axi_rid};
  wire clk = aclk;
  wire rst = !aresetn;

  wire write, start, abort, halt, finished, out_of_bounds, step_valid;
  wire [11:0] read_address;
  wire [31:0] read_data, profile_entry, program_length, images, watchdog;
  wire [31:7] program_address, constants_address, input_address, input_stride;
  wire [31:7] output_address, output_stride, scratch_address, scratch_size;
  wire [7:0] status, layer, oldest_layer;
  wire [47:0] cycles;

  wire reads_pending, read_error, writes_pending, write_error;
  wire fetch_valid, fetch_ready, fetch_beat_valid;
  wire load_valid, load_ready, load_beat_valid, load_beat_ready;
  wire store_valid, store_ready, store_word_valid, store_word_ready;
  wire [31:3] fetch_address, load_address, store_address;
  wire [3:0] load_last_beat, store_last_beat;

  wire instruction_valid, instruction_taken, load_start, loading, compute_start, computing;
  wire [`INSTRUCTION_BITS-1:0] instruction, load_instruction, compute_instruction;
  wire [31:7] load_base, store_base, store_size;
  wire [8:0] rows_loaded;

  wire loaded_ready, result_ready, weights_valid, weight_read_valid;
  wire [`TAPS-1:0] loaded_banks, result_banks;
  wire [`MAP_ADDRESS_BITS-1:0] loaded_address, result_address;
  wire [`WORD_BITS-1:0] loaded_word, result_word;
  wire [`TAPS*`MAP_ADDRESS_BITS-1:0] map_addresses;
  wire [`TAPS*`WORD_BITS-1:0] map_words;
  wire [63:0] weights_beat;
  wire [`WEIGHT_READ_BITS-1:0] weight_read;
  wire [`TILE_BITS-1:0] weight_tile;
  wire [`PARAMETER_BITS-1:0] parameters;

  wire progress = step_valid || (m_axi_rvalid && m_axi_rready) || (m_axi_wvalid && m_axi_wready);

  bitvgg_axi_lite axi_lite (
      .clk          (clk),
      .rst          (rst),
      .s_axi_awvalid(s_axi_awvalid),
      .s_axi_awready(s_axi_awready),
      .s_axi_wvalid (s_axi_wvalid),
      .s_axi_wready (s_axi_wready),
      .s_axi_bvalid (s_axi_bvalid),
      .s_axi_bready (s_axi_bready),
      .s_axi_arvalid(s_axi_arvalid),
      .s_axi_arready(s_axi_arready),
      .s_axi_araddr (s_axi_araddr),
      .s_axi_rvalid (s_axi_rvalid),
      .s_axi_rready (s_axi_rready),
      .s_axi_rdata  (s_axi_rdata),
      .write        (write),
      .read_address (read_address),
      .read_data    (read_data)
  );

  bitvgg_registers #(
      .CLOCK_KHZ(CLOCK_KHZ)
  ) registers (
      .clk              (clk),
      .rst              (rst),
      .write            (write),
      .write_address    (s_axi_awaddr),
      .write_data       (s_axi_wdata),
      .write_strobes    (s_axi_wstrb),
      .read_address     (read_address),
      .read_data        (read_data),
      .start            (start),
      .abort            (abort),
      .status           (status),
      .layer            (layer),
      .cycles           (cycles),
      .profile_entry    (profile_entry),
      .program_address  (program_address),
      .program_length   (program_length),
      .images           (images),
      .constants_address(constants_address),
      .input_address    (input_address),
      .input_stride     (input_stride),
      .output_address   (output_address),
      .output_stride    (output_stride),
      .scratch_address  (scratch_address),
      .scratch_size     (scratch_size),
      .watchdog         (watchdog)
  );

  bitvgg_run_control run_control (
      .clk           (clk),
      .rst           (rst),
      .start         (start),
      .abort         (abort),
      .watchdog      (watchdog),
      .halt          (halt),
      .finished      (finished),
      .progress      (progress),
      .oldest_layer  (oldest_layer),
      .read_error    (read_error),
      .write_error   (write_error),
      .out_of_bounds (out_of_bounds),
      .reads_pending (reads_pending),
      .writes_pending(writes_pending),
      .status        (status),
      .layer         (layer),
      .cycles        (cycles),
      .profile_layer (read_address[9:2]),
      .profile_entry (profile_entry)
  );

  bitvgg_axi_reader axi_reader (
      .clk             (clk),
      .rst             (rst),
      .halt            (halt),
      .pending         (reads_pending),
      .error           (read_error),
      .fetch_valid     (fetch_valid),
      .fetch_ready     (fetch_ready),
      .fetch_address   (fetch_address),
      .fetch_beat_valid(fetch_beat_valid),
      .load_valid      (load_valid),
      .load_ready      (load_ready),
      .load_address    (load_address),
      .load_last_beat  (load_last_beat),
      .load_beat_valid (load_beat_valid),
      .load_beat_ready (load_beat_ready),
      .m_axi_arvalid   (m_axi_arvalid),
      .m_axi_arready   (m_axi_arready),
      .m_axi_araddr    (m_axi_araddr),
      .m_axi_arlen     (m_axi_arlen),
      .m_axi_rvalid    (m_axi_rvalid),
      .m_axi_rready    (m_axi_rready),
      .m_axi_rresp     (m_axi_rresp),
      .m_axi_rlast     (m_axi_rlast)
  );

  bitvgg_axi_writer axi_writer (
      .clk              (clk),
      .rst              (rst),
      .halt             (halt),
      .pending          (writes_pending),
      .error            (write_error),
      .word_valid       (store_word_valid),
      .word_ready       (store_word_ready),
      .word             (result_word),
      .request_valid    (store_valid),
      .request_ready    (store_ready),
      .request_address  (store_address),
      .request_last_beat(store_last_beat),
      .m_axi_awvalid    (m_axi_awvalid),
      .m_axi_awready    (m_axi_awready),
      .m_axi_awaddr     (m_axi_awaddr),
      .m_axi_awlen      (m_axi_awlen),
      .m_axi_wvalid     (m_axi_wvalid),
      .m_axi_wready     (m_axi_wready),
      .m_axi_wdata      (m_axi_wdata),
      .m_axi_wlast      (m_axi_wlast),
      .m_axi_bvalid     (m_axi_bvalid),
      .m_axi_bready     (m_axi_bready),
      .m_axi_bresp      (m_axi_bresp)
  );

  bitvgg_fetcher fetcher (
      .clk              (clk),
      .rst              (halt),
      .program_address  (program_address),
      .program_length   (program_length),
      .images           (images),
      .request_valid    (fetch_valid),
      .request_ready    (fetch_ready),
      .request_address  (fetch_address),
      .beat_valid       (fetch_beat_valid),
      .beat             (m_axi_rdata),
      .instruction_valid(instruction_valid),
      .instruction_taken(instruction_taken),
      .instruction      (instruction)
  );

  bitvgg_dispatcher dispatcher (
      .clk                (clk),
      .rst                (halt),
      .images             (images),
      .constants_address  (constants_address),
      .input_address      (input_address),
      .input_stride       (input_stride),
      .output_address     (output_address),
      .output_stride      (output_stride),
      .scratch_address    (scratch_address),
      .scratch_size       (scratch_size),
      .instruction_valid  (instruction_valid),
      .instruction_taken  (instruction_taken),
      .instruction        (instruction),
      .loading            (loading),
      .computing          (computing),
      .storing            (writes_pending),
      .load_start         (load_start),
      .load_instruction   (load_instruction),
      .load_base          (load_base),
      .compute_start      (compute_start),
      .compute_instruction(compute_instruction),
      .store_base         (store_base),
      .store_size         (store_size),
      .oldest_layer       (oldest_layer),
      .finished           (finished)
  );

  bitvgg_loader loader (
      .clk              (clk),
      .rst              (halt),
      .start            (load_start),
      .instruction      (load_instruction),
      .base             (load_base),
      .busy             (loading),
      .rows_loaded      (rows_loaded),
      .request_valid    (load_valid),
      .request_ready    (load_ready),
      .request_address  (load_address),
      .request_last_beat(load_last_beat),
      .beat_valid       (load_beat_valid),
      .beat_ready       (load_beat_ready),
      .beat             (m_axi_rdata),
      .map_banks        (loaded_banks),
      .map_ready        (loaded_ready),
      .map_address      (loaded_address),
      .map_word         (loaded_word),
      .weights_valid    (weights_valid),
      .weights_beat     (weights_beat)
  );

  bitvgg_compute_unit compute (
      .clk              (clk),
      .rst              (halt),
      .start            (compute_start),
      .instruction      (compute_instruction),
      .store_base       (store_base),
      .store_size       (store_size),
      .loading          (loading),
      .rows_loaded      (rows_loaded),
      .busy             (computing),
      .step_valid       (step_valid),
      .out_of_bounds    (out_of_bounds),
      .map_addresses    (map_addresses),
      .map_words        (map_words),
      .weight_read_valid(weight_read_valid),
      .weight_read      (weight_read),
      .weight_tile      (weight_tile),
      .parameters       (parameters),
      .result_banks     (result_banks),
      .result_ready     (result_ready),
      .result_address   (result_address),
      .result_word      (result_word),
      .store_word_valid (store_word_valid),
      .store_word_ready (store_word_ready),
      .store_valid      (store_valid),
      .store_ready      (store_ready),
      .store_address    (store_address),
      .store_last_beat  (store_last_beat)
  );

  bitvgg_map_ram map_ram (
      .clk           (clk),
      .rst           (halt),
      .read_addresses(map_addresses),
      .read_words    (map_words),
      .result_banks  (result_banks),
      .result_ready  (result_ready),
      .result_address(result_address),
      .result_word   (result_word),
      .load_banks    (loaded_banks),
      .load_ready    (loaded_ready),
      .load_address  (loaded_address),
      .load_word     (loaded_word)
  );

  bitvgg_weight_ram weight_ram (
      .clk         (clk),
      .fill_start  (load_start),
      .fill_address(load_instruction[`INSTRUCTION_WEIGHT_ADDRESS]),
      .fill_valid  (weights_valid),
      .fill_beat   (weights_beat),
      .read_valid  (weight_read_valid),
      .read        (weight_read),
      .tile        (weight_tile),
      .parameters  (parameters)
  );
endmodule

`default_nettype wire
