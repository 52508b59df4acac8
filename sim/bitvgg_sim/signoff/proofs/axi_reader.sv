// Against any legal slave: the address rules hold, and a halt starts nothing and drains everything.
module axi_reader_proof (
    input wire        clk, reset, halt, fetch_valid, load_valid, load_beat_ready,
    input wire        m_axi_arready, m_axi_rvalid, m_axi_rlast,
    input wire [ 1:0] m_axi_rresp,
    input wire [31:3] fetch_address, load_address,
    input wire [ 3:0] load_last_beat
);
  wire rst, pending, error, fetch_ready, fetch_beat_valid, load_ready, load_beat_valid;
  wire m_axi_arvalid, m_axi_rready;
  wire [31:0] m_axi_araddr;
  wire [7:0] m_axi_arlen;
  wire [3:0] in_flight;
  wire burst_ends = m_axi_rvalid && m_axi_rready && m_axi_rlast;

  proof_reset resets (clk, reset, rst);
  bitvgg_axi_reader reader (.*);

  axi_address_rules address (
      clk, rst, m_axi_arvalid, m_axi_arready, m_axi_araddr, m_axi_arlen, burst_ends, in_flight
  );
  axi_channel_rules #(3, 1) data (clk, rst, m_axi_rvalid, m_axi_rready, {m_axi_rresp, m_axi_rlast});

  reg must_be_quiet = 1'b0;

  always @(posedge clk) must_be_quiet <= halt && !(m_axi_arvalid && !m_axi_arready);

  always @* if (!rst) begin
    instructions_are_aligned: assume (fetch_address[4:3] == 0);
    loads_stay_within_16_beats: assume (load_address[6:3] + load_last_beat < 16);
    data_has_a_request: assume (!m_axi_rvalid || in_flight != 0);
    pending_is_exact: assert (pending == (in_flight != 0 || m_axi_arvalid));
    a_beat_has_one_owner: assert (fetch_beat_valid + load_beat_valid + 0 == m_axi_rvalid);
    halt_starts_nothing: assert (!must_be_quiet || !m_axi_arvalid);
    halt_drains: assert (!(halt && m_axi_rvalid) || m_axi_rready);
    eight_in_flight: cover (in_flight == 8);
    drains_while_halted: cover (halt && burst_ends && m_axi_arvalid);
    ends_a_page: cover (m_axi_arvalid && m_axi_arlen == 15 && &m_axi_araddr[11:7]);
  end
endmodule
