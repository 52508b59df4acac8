// The read half of the AXI master, shared by the fetcher and the loader. It uses one ID, so data returns
// in order. While `halt` is high it starts nothing, and drains and drops what it has already asked for.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_axi_reader (
    input  wire        clk,
    input  wire        rst,
    input  wire        halt,
    output wire        pending,
    output reg         error,
    input  wire        fetch_valid,
    output wire        fetch_ready,
    input  wire [31:3] fetch_address,
    output wire        fetch_beat_valid,
    input  wire        load_valid,
    output wire        load_ready,
    input  wire [31:3] load_address,
    input  wire [ 3:0] load_last_beat,
    output wire        load_beat_valid,
    input  wire        load_beat_ready,
    output reg         m_axi_arvalid,
    input  wire        m_axi_arready,
    output reg  [31:0] m_axi_araddr,
    output reg  [ 7:0] m_axi_arlen,
    input  wire        m_axi_rvalid,
    output wire        m_axi_rready,
    input  wire [ 1:0] m_axi_rresp,
    input  wire        m_axi_rlast
);
  // What the Zynq's HP port accepts, and enough to hide its latency.
  localparam OUTSTANDING = 8;

  wire room, for_fetcher;
  wire free = !halt && !m_axi_arvalid && room;
  wire accept = free && (fetch_valid || load_valid);
  wire beat = m_axi_rvalid && m_axi_rready;

  assign fetch_ready = free;
  assign load_ready = free && !fetch_valid;

  bitvgg_fifo #(
      .WIDTH(1),
      .DEPTH(OUTSTANDING)
  ) owners (
      .clk      (clk),
      .rst      (rst),
      .in_valid (accept),
      .in_ready (room),
      .in_data  (fetch_valid),
      .out_valid(pending),
      .out_ready(beat && m_axi_rlast),
      .out_data (for_fetcher)
  );

  assign m_axi_rready = pending && (halt || for_fetcher || load_beat_ready);
  assign fetch_beat_valid = m_axi_rvalid && pending && for_fetcher;
  assign load_beat_valid = m_axi_rvalid && pending && !for_fetcher;

  always @(posedge clk) begin
    if (rst) begin
      m_axi_arvalid <= 1'b0;
      m_axi_araddr <= 0;
      m_axi_arlen <= 0;
      error <= 1'b0;
    end else begin
      m_axi_arvalid <= accept || (m_axi_arvalid && !m_axi_arready);
      if (accept) begin
        m_axi_araddr <= {fetch_valid ? fetch_address : load_address, 3'd0};
        m_axi_arlen <= fetch_valid ? `INSTRUCTION_BEATS - 1 : {4'd0, load_last_beat};
      end
      error <= beat && m_axi_rresp != 0;
    end
  end
endmodule

`default_nettype wire
