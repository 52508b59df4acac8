// Cuts an instruction's block of DDR (groups, rows, beats) into bursts. None crosses a multiple of 16
// beats, which keeps them within AXI3's length and inside a 4 KiB page.
`default_nettype none
`include "bitvgg_defs.vh"

module bitvgg_bursts (
    input  wire                         clk,
    input  wire                         rst,
    input  wire                         start,
    input  wire [`INSTRUCTION_BITS-1:0] instruction,  // steady while busy
    output wire                         busy,
    output reg                          valid,        // at most every second cycle
    input  wire                         ready,
    output reg  [       `OFFSET_BITS:0] offset,       // in beats; a bit wider than a region, so it cannot wrap
    output reg  [                  3:0] last_beat
);
  reg active;
  reg [9:0] group;
  reg [7:0] row;
  reg [13:0] beats_left;  // in this row, less one
  reg [`OFFSET_BITS:0] position, row_start, group_start;

  wire [3:0] room = ~position[3:0];  // less one
  wire row_end = beats_left[13:4] == 0 && beats_left[3:0] <= room;
  wire group_end = row_end && row == instruction[`INSTRUCTION_LAST_ROW];
  wire block_end = group_end && group == instruction[`INSTRUCTION_LAST_GROUP];
  wire go = active && !valid;

  wire [`OFFSET_BITS:0] first = {1'b0, instruction[`INSTRUCTION_DDR_OFFSET]};
  wire [`OFFSET_BITS:0] next_row = row_start + {16'd0, instruction[`INSTRUCTION_DDR_ROW_STRIDE]};
  wire [`OFFSET_BITS:0] next_group = group_start + {8'd0, instruction[`INSTRUCTION_DDR_GROUP_STRIDE]};

  assign busy = active || valid;

  always @(posedge clk) begin
    if (rst) begin
      active <= 1'b0;
      valid <= 1'b0;
    end else begin
      active <= start || (active && !(go && block_end));
      valid <= go || (valid && !ready);
    end

    if (go) begin
      offset <= position;
      last_beat <= row_end ? beats_left[3:0] : room;
    end

    if (start) begin
      group <= 0;
      row <= 0;
      {position, row_start, group_start} <= {3{first}};
    end else if (go && group_end) begin
      group <= group + 1'b1;
      row <= 0;
      {position, row_start, group_start} <= {3{next_group}};
    end else if (go && row_end) begin
      row <= row + 1'b1;
      {position, row_start} <= {2{next_row}};
    end else if (go) begin
      position <= {position[`OFFSET_BITS:4] + 1'b1, 4'd0};
    end

    if (start || (go && row_end)) beats_left <= instruction[`INSTRUCTION_DDR_LAST_BEAT];
    else if (go) beats_left <= beats_left + ~{10'd0, room};
  end

  wire unused_fields = &instruction;
endmodule

`default_nettype wire
