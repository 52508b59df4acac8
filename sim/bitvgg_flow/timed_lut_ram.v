// A Yosys techmap, for timing only. Yosys has no delays for these LUT RAMs, so sta would not see the
// paths through them. Each is rebuilt from primitives that do have delays.

(* techmap_celltype = "RAM32M RAM64M" *)
module quad_port_ram (DOA, DOB, DOC, DOD, ADDRA, ADDRB, ADDRC, ADDRD, DIA, DIB, DIC, DID, WCLK, WE);
  parameter _TECHMAP_CELLTYPE_ = "";
  parameter INIT_A = 0, INIT_B = 0, INIT_C = 0, INIT_D = 0, IS_WCLK_INVERTED = 0;
  localparam WIDTH = _TECHMAP_CELLTYPE_ == "RAM32M" ? 2 : 1;

  output [WIDTH-1:0] DOA, DOB, DOC, DOD;
  input [6-WIDTH:0] ADDRA, ADDRB, ADDRC, ADDRD;
  input [WIDTH-1:0] DIA, DIB, DIC, DID;
  input WCLK, WE;

  wire [4*WIDTH-1:0] written = {DID, DIC, DIB, DIA};
  wire [4*WIDTH-1:0] read;
  wire [5:0] a = ADDRA, b = ADDRB, c = ADDRC, d = ADDRD;
  wire [23:0] addresses = {d, c, b, a};

  assign {DOD, DOC, DOB, DOA} = read;

  genvar i;
  for (i = 0; i < 4 * WIDTH; i = i + 1) begin : lane
    wire [5:0] r = addresses[i/WIDTH*6+:6];
    RAM64X1D ram (
        .WCLK(WCLK), .WE(WE), .D(written[i]), .DPO(read[i]),
        .A0(d[0]), .A1(d[1]), .A2(d[2]), .A3(d[3]), .A4(d[4]), .A5(d[5]),
        .DPRA0(r[0]), .DPRA1(r[1]), .DPRA2(r[2]), .DPRA3(r[3]), .DPRA4(r[4]), .DPRA5(r[5])
    );
  end
endmodule

module RAM256X1S (output O, input [7:0] A, input D, WCLK, WE);
  parameter INIT = 0, IS_WCLK_INVERTED = 0;
  wire half;

  RAM128X1D ram (.WCLK(WCLK), .WE(WE), .D(D), .A(A[6:0]), .DPRA(A[6:0]), .DPO(half));
  MUXF8 halves (.I0(half), .I1(half), .S(A[7]), .O(O));
endmodule
