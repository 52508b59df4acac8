// The AXI4-Lite slave, as single-cycle register reads and writes. It always answers OKAY, because an
// error response kills the process that made the access.
`default_nettype none

module bitvgg_axi_lite (
    input  wire        clk,
    input  wire        rst,
    input  wire        s_axi_awvalid,
    output wire        s_axi_awready,
    input  wire        s_axi_wvalid,
    output wire        s_axi_wready,
    output reg         s_axi_bvalid,
    input  wire        s_axi_bready,
    input  wire        s_axi_arvalid,
    output wire        s_axi_arready,
    input  wire [11:0] s_axi_araddr,
    output reg         s_axi_rvalid,
    input  wire        s_axi_rready,
    output reg  [31:0] s_axi_rdata,
    output reg         write,          // the bus holds the address, data and strobes in this cycle
    output reg  [11:0] read_address,
    input  wire [31:0] read_data
);
  reg reading;

  assign s_axi_awready = write;
  assign s_axi_wready = write;
  assign s_axi_arready = !reading && !s_axi_rvalid;

  always @(posedge clk) begin
    if (s_axi_arready) read_address <= s_axi_araddr;

    if (rst) begin
      {write, s_axi_bvalid, reading, s_axi_rvalid} <= 0;
      s_axi_rdata <= 0;
    end else begin
      write <= s_axi_awvalid && s_axi_wvalid && !write && !s_axi_bvalid;
      s_axi_bvalid <= write || (s_axi_bvalid && !s_axi_bready);
      reading <= s_axi_arvalid && s_axi_arready;
      s_axi_rvalid <= reading || (s_axi_rvalid && !s_axi_rready);
      if (reading) s_axi_rdata <= read_data;
    end
  end
endmodule

`default_nettype wire
