// The AXI rules, written once: checked in every simulation of the top, and proved by `make formal`.
`default_nettype none

// `holds` must be 1 whenever `applies` is. In a proof, a rule for the other side of the bus is ASSUMED.
module axi_rule #(
    parameter ASSUMED = 0
) (
    input wire clk,
    input wire applies,
    input wire holds
);
`ifdef FORMAL
  always @* begin
    if (applies && ASSUMED) assume (holds);
    if (applies && !ASSUMED) assert (holds);
  end
`else
  always @(posedge clk) begin
    if (applies === 1'b1 && holds !== 1'b1) begin
      $display("error: bus rule broken: %m");
      $finish;
    end
  end
`endif
endmodule

// Any of the five channels.
module axi_channel_rules #(
    parameter WIDTH   = 1,
    parameter ASSUMED = 0
) (
    input wire             clk,
    input wire             rst,
    input wire             valid,
    input wire             ready,
    input wire [WIDTH-1:0] payload
);
  reg was_reset = 1'b0, stalled = 1'b0;
  reg [WIDTH-1:0] offered;

  always @(posedge clk) begin
    was_reset <= rst;
    stalled <= !rst && valid && !ready;
    offered <= payload;
  end

  axi_rule #(ASSUMED) quiet_after_reset (clk, was_reset, !valid);
  axi_rule #(ASSUMED) valid_waits_for_ready (clk, stalled && !rst, valid);
  axi_rule #(ASSUMED) payload_is_steady (clk, stalled && !rst, payload == offered);
endmodule

// An address channel of the master, as the Zynq's HP port takes it: AXI3, 64 bits, eight bursts in flight.
module axi_address_rules (
    input  wire        clk,
    input  wire        rst,
    input  wire        valid,
    input  wire        ready,
    input  wire [31:0] address,
    input  wire [ 7:0] last_beat,
    input  wire        burst_ends,
    output reg  [ 3:0] in_flight
);
  always @(posedge clk) in_flight <= rst ? 4'd0 : in_flight + {3'd0, valid && ready} - {3'd0, burst_ends};

  wire [9:0] end_in_page = {1'b0, address[11:3]} + {2'd0, last_beat};

  axi_channel_rules #(40) handshake (clk, rst, valid, ready, {address, last_beat});
  axi_rule at_most_16_beats (clk, !rst && valid, last_beat < 16);
  axi_rule aligned_to_a_beat (clk, !rst && valid, address[2:0] == 0);
  axi_rule within_4_kib (clk, !rst && valid, !end_in_page[9]);
  axi_rule at_most_8_in_flight (clk, !rst && valid, in_flight < 8);
endmodule

// The write data channel. Data may be taken before its address, but is never offered before it.
module axi_write_data_rules (
    input wire        clk,
    input wire        rst,
    input wire        awvalid,
    input wire        awready,
    input wire [ 3:0] awlen,
    input wire        wvalid,
    input wire        wready,
    input wire [63:0] wdata,
    input wire        wlast
);
  reg address_stalled;
  reg [3:0] lengths[0:7];
  reg [3:0] announced, finished, beats;

  wire announcing = awvalid && !address_stalled;
  wire queued = announced != finished;
  wire [3:0] last_beat = queued ? lengths[finished[2:0]] : awlen;

  always @(posedge clk) begin
    if (announcing) lengths[announced[2:0]] <= awlen;
    if (rst) begin
      {address_stalled, announced, finished, beats} <= 0;
    end else begin
      address_stalled <= awvalid && !awready;
      if (announcing) announced <= announced + 1'b1;
      if (wvalid && wready) beats <= wlast ? 4'd0 : beats + 1'b1;
      if (wvalid && wready && wlast) finished <= finished + 1'b1;
    end
  end

  axi_channel_rules #(65) handshake (clk, rst, wvalid, wready, {wdata, wlast});
  axi_rule data_has_an_address (clk, !rst && wvalid, queued || announcing);
  axi_rule wlast_ends_the_burst (clk, !rst && wvalid, wlast == (beats == last_beat));
endmodule

// An AXI4-Lite response channel: one answer for each request.
module axi_answer_rules #(
    parameter WIDTH = 1
) (
    input wire             clk,
    input wire             rst,
    input wire             request_taken,
    input wire             valid,
    input wire             ready,
    input wire [WIDTH-1:0] payload
);
  localparam [1:0] MOST_CYCLES_TO_ANSWER = 2;

  reg owed;
  reg [1:0] waited;

  always @(posedge clk) begin
    owed <= !rst && (request_taken || (owed && !(valid && ready)));
    waited <= owed && !valid ? waited + 1'b1 : 2'd0;
  end

  axi_channel_rules #(WIDTH) handshake (clk, rst, valid, ready, payload);
  axi_rule answer_has_a_request (clk, !rst && valid, owed);
  axi_rule one_request_at_a_time (clk, !rst && request_taken, !owed);
  axi_rule answer_is_prompt (clk, !rst && owed, waited < MOST_CYCLES_TO_ANSWER);
endmodule

`default_nettype wire
