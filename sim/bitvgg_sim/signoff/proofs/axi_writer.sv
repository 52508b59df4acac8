// Against any legal slave: the address and data rules hold, and a halt leaves no burst unfinished.
`include "bitvgg_defs.vh"

module axi_writer_proof (
    input wire        clk, reset, halt, word_valid, request_valid,
    input wire [`WORD_BITS-1:0] word,
    input wire        m_axi_awready, m_axi_wready, m_axi_bvalid,
    input wire [ 1:0] m_axi_bresp,
    input wire [31:3] request_address,
    input wire [ 3:0] request_last_beat
);
  wire rst, pending, error, word_ready, request_ready, m_axi_awvalid, m_axi_wvalid, m_axi_wlast, m_axi_bready;
  wire [31:0] m_axi_awaddr;
  wire [7:0] m_axi_awlen;
  wire [63:0] m_axi_wdata;
  wire [3:0] in_flight;
  wire answered = m_axi_bvalid && m_axi_bready;

  proof_reset resets (clk, reset, rst);
  bitvgg_axi_writer writer (.*);

  axi_address_rules address (
      clk, rst, m_axi_awvalid, m_axi_awready, m_axi_awaddr, m_axi_awlen, answered, in_flight
  );
  axi_write_data_rules data (
      clk, rst, m_axi_awvalid, m_axi_awready, m_axi_awlen[3:0],
      m_axi_wvalid, m_axi_wready, m_axi_wdata, m_axi_wlast
  );
  axi_channel_rules #(2, 1) answer (clk, rst, m_axi_bvalid, m_axi_bready, m_axi_bresp);

  reg [3:0] data_complete;
  reg draining = 1'b0, must_be_quiet = 1'b0;

  always @(posedge clk) begin
    data_complete <= rst ? 0 : data_complete + (m_axi_wvalid && m_axi_wready && m_axi_wlast) - answered;
    draining <= !rst && halt && pending;
    must_be_quiet <= halt && !(m_axi_awvalid && !m_axi_awready);
  end

  always @* if (!rst) begin
    stores_stay_within_16_beats: assume (request_address[6:3] + request_last_beat < 16);
    answer_follows_address_and_data: assume (!m_axi_bvalid || (in_flight != 0 && data_complete != 0));
    pending_is_exact: assert (pending == (in_flight != 0 || m_axi_awvalid));
    data_never_pauses: assert (m_axi_wvalid == (in_flight + m_axi_awvalid != data_complete));
    takes_every_answer: assert (!m_axi_bvalid || m_axi_bready);
    halt_starts_nothing: assert (!must_be_quiet || !m_axi_awvalid);
    data_before_its_address: cover (m_axi_awvalid && !m_axi_wvalid && in_flight == 0);
    finishes_while_halted: cover (draining && m_axi_wlast && m_axi_awlen == 2);
    eight_in_flight: cover (answered && in_flight == 8);
  end

  // The rest is asserted only so that induction goes through: the queue holds every word that a burst is
  // owed. Flattening ties each `hierconn` wire to the inner signal of that name.
  (* hierconn *) wire \writer.words.out_valid , \data.announcing , \data.address_stalled ;
  (* hierconn *) wire [2:0] \writer.lengths.head , \writer.lengths.tail ;
  (* hierconn *) wire [3:0] \writer.lengths.count , \writer.unanswered , \writer.beats_sent ;
  (* hierconn *) wire [3:0] \data.announced , \data.finished , \data.beats ;
  (* hierconn *) wire [5:0] \writer.words.head , \writer.words.tail ;
  (* hierconn *) wire [6:0] \writer.words.count , \writer.unclaimed ;
  (* hierconn *) wire [3:0]
      \writer.lengths.items[7] , \writer.lengths.items[6] ,
      \writer.lengths.items[5] , \writer.lengths.items[4] ,
      \writer.lengths.items[3] , \writer.lengths.items[2] ,
      \writer.lengths.items[1] , \writer.lengths.items[0] ,
      \data.lengths[7] , \data.lengths[6] , \data.lengths[5] , \data.lengths[4] ,
      \data.lengths[3] , \data.lengths[2] , \data.lengths[1] , \data.lengths[0] ;

  wire [31:0] lengths = {
      \writer.lengths.items[7] , \writer.lengths.items[6] ,
      \writer.lengths.items[5] , \writer.lengths.items[4] ,
      \writer.lengths.items[3] , \writer.lengths.items[2] ,
      \writer.lengths.items[1] , \writer.lengths.items[0] 
  };
  wire [31:0] announced_lengths = {
      \data.lengths[7] , \data.lengths[6] , \data.lengths[5] , \data.lengths[4] ,
      \data.lengths[3] , \data.lengths[2] , \data.lengths[1] , \data.lengths[0] 
  };
  wire [2:0] head = \writer.lengths.head , tail = \writer.lengths.tail ;
  wire [3:0] bursts = \writer.lengths.count , beats = \writer.beats_sent ;
  wire [6:0] words = \writer.words.count ;
  wire accept = request_valid && request_ready, beat = m_axi_wvalid && m_axi_wready;

  reg [7:0] owed;
  wire [7:0] next_owed = owed + (accept ? request_last_beat + 8'd1 : 8'd0) - beat;
  wire [63:0] owed_through;  // for each slot, the words up to the end of its burst

  always @(posedge clk) owed <= rst ? 0 : next_owed;

  for (genvar slot = 0; slot < 8; slot = slot + 1) begin : slots
    reg [7:0] through;
    wire [2:0] place = slot - head;
    wire [3:0] length = lengths[4*slot+:4];
    wire newest = place + 1 == bursts;

    assign owed_through[8*slot+:8] = through;

    always @(posedge clk) through <= accept && tail == slot ? next_owed : through - beat;

    always @* if (!rst && place < bursts) begin
      if (place == 0) assert (beats <= length && through == 5'(length - beats) + 8'd1);
      else assert (through == owed_through[8*((slot+7)%8)+:8] + length + 8'd1 && through > length + 1);
      assert (newest ? through == owed : through < owed);
      assert (length == (newest && \data.announcing ? m_axi_awlen : announced_lengths[4*slot+:4]));
    end
  end

  always @* if (!rst) begin
    assert (words <= 64 && owed + \writer.unclaimed + 0 <= words && \writer.words.out_valid == (words != 0));
    assert (\writer.words.tail == 6'(\writer.words.head + words) && tail == 3'(head + bursts));
    assert (\writer.unanswered <= 8 && \writer.unanswered == in_flight + m_axi_awvalid + 0);
    assert (\writer.unanswered == bursts + data_complete + 0 && m_axi_wvalid == (bursts != 0));
    assert (bursts != 0 || (owed == 0 && beats == 0 && !\data.announcing ));
    assert (4'(\data.announced + \data.announcing - \data.finished ) == bursts && \data.finished [2:0] == head);
    assert (\data.beats == beats && (m_axi_awvalid || !\data.address_stalled ));
  end
endmodule
