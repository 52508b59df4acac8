// Holds the top's two buses to axi_rules.sv. Verilator binds it into the top; Icarus takes it as a second root.
`default_nettype none
`define T bitvgg_top

module bus_watch;
  // Nothing is checked on the state that the design powers up in.
  reg has_been_reset = 1'b0;

  wire clk = `T.aclk;
  wire rst = !has_been_reset || !`T.aresetn;
  wire [3:0] unused_reads, unused_writes;

  always @(posedge clk) if (!`T.aresetn) has_been_reset <= 1'b1;

  axi_address_rules read_address (
      clk, rst, `T.m_axi_arvalid, `T.m_axi_arready, `T.m_axi_araddr[31:0], `T.m_axi_arlen,
      `T.m_axi_rvalid && `T.m_axi_rready && `T.m_axi_rlast, unused_reads
  );
  axi_address_rules write_address (
      clk, rst, `T.m_axi_awvalid, `T.m_axi_awready, `T.m_axi_awaddr[31:0], `T.m_axi_awlen,
      `T.m_axi_bvalid && `T.m_axi_bready, unused_writes
  );
  axi_channel_rules #(32) read_window (clk, rst, `T.m_axi_arvalid, `T.m_axi_arready, `T.m_axi_araddr[63:32]);
  axi_channel_rules #(32) write_window (clk, rst, `T.m_axi_awvalid, `T.m_axi_awready, `T.m_axi_awaddr[63:32]);
  axi_write_data_rules write_data (
      clk, rst, `T.m_axi_awvalid, `T.m_axi_awready, `T.m_axi_awlen[3:0],
      `T.m_axi_wvalid, `T.m_axi_wready, `T.m_axi_wdata, `T.m_axi_wlast
  );
  axi_answer_rules #(32) register_read (
      clk, rst, `T.s_axi_arvalid && `T.s_axi_arready, `T.s_axi_rvalid, `T.s_axi_rready, `T.s_axi_rdata
  );
  axi_answer_rules #(2) register_write (
      clk, rst, `T.s_axi_awvalid && `T.s_axi_awready, `T.s_axi_bvalid, `T.s_axi_bready, `T.s_axi_bresp
  );

  // ID 0, eight bytes a beat, incrementing, bufferable and modifiable, unprivileged.
  localparam [12:0] ATTRIBUTES = {1'b0, 3'd3, 2'd1, 4'd3, 3'd0};
  wire [12:0] read_attributes = {`T.m_axi_arid, `T.m_axi_arsize, `T.m_axi_arburst, `T.m_axi_arcache, `T.m_axi_arprot};
  wire [12:0] write_attributes = {`T.m_axi_awid, `T.m_axi_awsize, `T.m_axi_awburst, `T.m_axi_awcache, `T.m_axi_awprot};

  axi_rule fixed_attributes (clk, !rst, read_attributes == ATTRIBUTES && write_attributes == ATTRIBUTES);
  axi_rule whole_beats (clk, !rst, &`T.m_axi_wstrb);
  axi_rule always_okay (clk, !rst, `T.s_axi_bresp == 0 && `T.s_axi_rresp == 0);

`ifndef VERILATOR
  // The constant outputs are compared above.
  wire outputs_parity = ^{
    `T.s_axi_awready, `T.s_axi_wready, `T.s_axi_bvalid, `T.s_axi_arready, `T.s_axi_rvalid, `T.s_axi_rdata,
    `T.m_axi_awvalid, `T.m_axi_awaddr, `T.m_axi_awlen, `T.m_axi_wvalid, `T.m_axi_wdata, `T.m_axi_wlast,
    `T.m_axi_bready, `T.m_axi_arvalid, `T.m_axi_araddr, `T.m_axi_arlen, `T.m_axi_rready, `T.irq
  };

  axi_rule no_unknown_output (clk, !rst, outputs_parity !== 1'bx);
`endif
endmodule

`ifdef VERILATOR
bind bitvgg_top bus_watch bus_watch ();
`endif

`undef T
`default_nettype wire
