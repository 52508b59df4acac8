// Against any legal master: each request gets one prompt answer, and a read gives the register it named.
module axi_lite_proof (
    input wire        clk, reset, s_axi_awvalid, s_axi_wvalid, s_axi_bready, s_axi_arvalid, s_axi_rready,
    input wire [11:0] s_axi_araddr
);
  wire rst, s_axi_awready, s_axi_wready, s_axi_bvalid, s_axi_arready, s_axi_rvalid, write;
  wire [11:0] read_address;
  wire [31:0] s_axi_rdata, read_data = {20'd0, read_address};
  wire read_taken = s_axi_arvalid && s_axi_arready;
  wire address_taken = s_axi_awvalid && s_axi_awready, data_taken = s_axi_wvalid && s_axi_wready;

  proof_reset resets (clk, reset, rst);
  bitvgg_axi_lite slave (.*);

  axi_channel_rules #(1, 1) write_address (clk, rst, s_axi_awvalid, s_axi_awready, 1'b0);
  axi_channel_rules #(1, 1) write_data (clk, rst, s_axi_wvalid, s_axi_wready, 1'b0);
  axi_channel_rules #(12, 1) read_request (clk, rst, s_axi_arvalid, s_axi_arready, s_axi_araddr);
  axi_answer_rules #(1) write_answer (clk, rst, address_taken, s_axi_bvalid, s_axi_bready, 1'b0);
  axi_answer_rules #(32) read_answer (clk, rst, read_taken, s_axi_rvalid, s_axi_rready, s_axi_rdata);

  reg [11:0] named;
  reg write_due = 1'b0;

  always @(posedge clk) begin
    if (read_taken) named <= s_axi_araddr;
    write_due <= !rst && s_axi_awvalid && s_axi_wvalid && !write && !s_axi_bvalid;
  end

  always @* if (!rst) begin
    writes_once_with_both_halves: assert (write == address_taken && write == data_taken);
    takes_a_whole_write: assert (!write_due || write);
    reads_the_named_register: assert (!s_axi_rvalid || s_axi_rdata == named);
    next_write_waits: cover (s_axi_bvalid && !s_axi_bready && s_axi_awvalid && s_axi_wvalid);
    both_answer_at_once: cover (s_axi_bvalid && s_axi_rvalid && s_axi_arvalid && s_axi_rdata != 0);
  end
endmodule
