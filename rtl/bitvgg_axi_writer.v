// The write half of the AXI master. A burst starts only when all its data is here, so it can always be
// finished. While `halt` is high it starts nothing, finishes what it has started, and drops the rest.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_axi_writer (
    input  wire                  clk,
    input  wire                  rst,
    input  wire                  halt,
    output wire                  pending,
    output reg                   error,
    input  wire                  word_valid,
    output wire                  word_ready,
    input  wire [`WORD_BITS-1:0] word,
    input  wire                  request_valid,
    output wire                  request_ready,
    input  wire [          31:3] request_address,
    input  wire [           3:0] request_last_beat,
    output reg                   m_axi_awvalid,
    input  wire                  m_axi_awready,
    output reg  [          31:0] m_axi_awaddr,
    output reg  [           7:0] m_axi_awlen,
    output wire                  m_axi_wvalid,
    input  wire                  m_axi_wready,
    output reg  [          63:0] m_axi_wdata,
    output wire                  m_axi_wlast,
    input  wire                  m_axi_bvalid,
    output wire                  m_axi_bready,
    input  wire [           1:0] m_axi_bresp
);
  localparam OUTSTANDING = 8;
  localparam WORDS = 64;

  reg [$clog2(OUTSTANDING):0] unanswered;
  reg [$clog2(WORDS):0] unclaimed;  // words that no burst has been started for
  reg [3:0] beats_sent;

  wire accept = request_valid && request_ready;
  wire push = word_valid && word_ready;
  wire beat = m_axi_wvalid && m_axi_wready;
  wire answer = m_axi_bvalid && m_axi_bready;
  wire [3:0] last_beat;
  wire [`WORD_BITS-1:0] head;
  wire unused_has_words, unused_room;

  assign request_ready =
      !halt && !m_axi_awvalid && !unanswered[$clog2(OUTSTANDING)] && unclaimed > {3'd0, request_last_beat};
  assign pending = unanswered != 0;
  assign m_axi_bready = pending;
  assign m_axi_wlast = m_axi_wvalid && beats_sent == last_beat;

  always @* begin
    m_axi_wdata = 0;
    if (m_axi_wvalid) m_axi_wdata[`WORD_BITS-1:0] = head;
  end

  bitvgg_fifo #(
      .WIDTH(`WORD_BITS),
      .DEPTH(WORDS)
  ) words (
      .clk      (clk),
      .rst      (rst || (halt && !m_axi_wvalid)),
      .in_valid (word_valid),
      .in_ready (word_ready),
      .in_data  (word),
      .out_valid(unused_has_words),
      .out_ready(beat),
      .out_data (head)
  );

  bitvgg_fifo #(
      .WIDTH(4),
      .DEPTH(OUTSTANDING)
  ) lengths (
      .clk      (clk),
      .rst      (rst),
      .in_valid (accept),
      .in_ready (unused_room),
      .in_data  (request_last_beat),
      .out_valid(m_axi_wvalid),
      .out_ready(m_axi_wready && m_axi_wlast),
      .out_data (last_beat)
  );

  always @(posedge clk) begin
    if (rst || halt) unclaimed <= 0;
    else if (accept) unclaimed <= unclaimed - {3'd0, request_last_beat} - {6'd0, !push};
    else if (push) unclaimed <= unclaimed + 1'b1;

    if (rst) begin
      m_axi_awvalid <= 1'b0;
      m_axi_awaddr <= 0;
      m_axi_awlen <= 0;
      unanswered <= 0;
      beats_sent <= 0;
      error <= 1'b0;
    end else begin
      m_axi_awvalid <= accept || (m_axi_awvalid && !m_axi_awready);
      if (accept) begin
        m_axi_awaddr <= {request_address, 3'd0};
        m_axi_awlen <= {4'd0, request_last_beat};
      end
      if (accept != answer) unanswered <= accept ? unanswered + 1'b1 : unanswered - 1'b1;
      if (beat) beats_sent <= m_axi_wlast ? 4'd0 : beats_sent + 1'b1;
      error <= answer && m_axi_bresp != 0;
    end
  end
endmodule

`default_nettype wire
