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
    (* X_INTERFACE_INFO = "xilinx.com:signal:interrupt:1.0 irq INTERRUPT" *)
    (* X_INTERFACE_PARAMETER = "SENSITIVITY LEVEL_HIGH" *)
    output wire        irq,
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
    // Vivado sizes the interconnect by these, and would otherwise take the master for one with two bursts in flight.
    (* X_INTERFACE_PARAMETER = "NUM_READ_OUTSTANDING 8, NUM_WRITE_OUTSTANDING 8, MAX_BURST_LENGTH 16, SUPPORTS_NARROW_BURST 0" *)
    output wire        m_axi_awvalid,
    input  wire        m_axi_awready,
    output wire        m_axi_awid,
    output wire [63:0] m_axi_awaddr,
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
    output wire [63:0] m_axi_araddr,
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
  wire halt, finished, step_valid, beat_moved, out_of_bounds;
  wire reads_pending, read_error, writes_pending, write_error;
  wire [`SETTINGS_BITS-1:0] settings;
  wire [31:0] address_high;
  wire [7:0] oldest_layer;

  wire fetch_valid, fetch_ready, fetch_beat_valid;
  wire load_valid, load_ready, load_beat_valid, load_beat_ready;
  wire store_valid, store_ready, store_word_valid, store_word_ready;
  wire [31:3] fetch_address, load_address, store_address;
  wire [3:0] load_last_beat, store_last_beat;
  wire [`WORD_BITS-1:0] store_word;

  bitvgg_control #(
      .CLOCK_KHZ(CLOCK_KHZ)
  ) control (
      .clk           (aclk),
      .aresetn       (aresetn),
      .s_axi_awvalid (s_axi_awvalid),
      .s_axi_awready (s_axi_awready),
      .s_axi_awaddr  (s_axi_awaddr),
      .s_axi_wvalid  (s_axi_wvalid),
      .s_axi_wready  (s_axi_wready),
      .s_axi_wdata   (s_axi_wdata),
      .s_axi_wstrb   (s_axi_wstrb),
      .s_axi_bvalid  (s_axi_bvalid),
      .s_axi_bready  (s_axi_bready),
      .s_axi_bresp   (s_axi_bresp),
      .s_axi_arvalid (s_axi_arvalid),
      .s_axi_arready (s_axi_arready),
      .s_axi_araddr  (s_axi_araddr),
      .s_axi_rvalid  (s_axi_rvalid),
      .s_axi_rready  (s_axi_rready),
      .s_axi_rdata   (s_axi_rdata),
      .s_axi_rresp   (s_axi_rresp),
      .irq           (irq),
      .settings      (settings),
      .address_high  (address_high),
      .halt          (halt),
      .finished      (finished),
      .step_valid    (step_valid),
      .beat_moved    (beat_moved),
      .oldest_layer  (oldest_layer),
      .read_error    (read_error),
      .write_error   (write_error),
      .out_of_bounds (out_of_bounds),
      .reads_pending (reads_pending),
      .writes_pending(writes_pending)
  );

  bitvgg_engine engine (
      .clk             (aclk),
      .halt            (halt),
      .settings        (settings),
      .finished        (finished),
      .step_valid      (step_valid),
      .out_of_bounds   (out_of_bounds),
      .oldest_layer    (oldest_layer),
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
      .beat            (m_axi_rdata),
      .beat_ends_burst (m_axi_rlast),
      .store_valid     (store_valid),
      .store_ready     (store_ready),
      .store_address   (store_address),
      .store_last_beat (store_last_beat),
      .store_word_valid(store_word_valid),
      .store_word_ready(store_word_ready),
      .store_word      (store_word),
      .writes_pending  (writes_pending)
  );

  bitvgg_axi_master axi_master (
      .clk             (aclk),
      .aresetn         (aresetn),
      .halt            (halt),
      .address_high    (address_high),
      .beat_moved      (beat_moved),
      .reads_pending   (reads_pending),
      .writes_pending  (writes_pending),
      .read_error      (read_error),
      .write_error     (write_error),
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
      .store_valid     (store_valid),
      .store_ready     (store_ready),
      .store_address   (store_address),
      .store_last_beat (store_last_beat),
      .store_word_valid(store_word_valid),
      .store_word_ready(store_word_ready),
      .store_word      (store_word),
      .m_axi_awvalid   (m_axi_awvalid),
      .m_axi_awready   (m_axi_awready),
      .m_axi_awid      (m_axi_awid),
      .m_axi_awaddr    (m_axi_awaddr),
      .m_axi_awlen     (m_axi_awlen),
      .m_axi_awsize    (m_axi_awsize),
      .m_axi_awburst   (m_axi_awburst),
      .m_axi_awcache   (m_axi_awcache),
      .m_axi_awprot    (m_axi_awprot),
      .m_axi_wvalid    (m_axi_wvalid),
      .m_axi_wready    (m_axi_wready),
      .m_axi_wdata     (m_axi_wdata),
      .m_axi_wstrb     (m_axi_wstrb),
      .m_axi_wlast     (m_axi_wlast),
      .m_axi_bvalid    (m_axi_bvalid),
      .m_axi_bready    (m_axi_bready),
      .m_axi_bid       (m_axi_bid),
      .m_axi_bresp     (m_axi_bresp),
      .m_axi_arvalid   (m_axi_arvalid),
      .m_axi_arready   (m_axi_arready),
      .m_axi_arid      (m_axi_arid),
      .m_axi_araddr    (m_axi_araddr),
      .m_axi_arlen     (m_axi_arlen),
      .m_axi_arsize    (m_axi_arsize),
      .m_axi_arburst   (m_axi_arburst),
      .m_axi_arcache   (m_axi_arcache),
      .m_axi_arprot    (m_axi_arprot),
      .m_axi_rvalid    (m_axi_rvalid),
      .m_axi_rready    (m_axi_rready),
      .m_axi_rid       (m_axi_rid),
      .m_axi_rresp     (m_axi_rresp),
      .m_axi_rlast     (m_axi_rlast)
  );
endmodule

`default_nettype wire
