// Yosys has no simulation models of the ECP5's block RAM and multiplier. These cover the modes that Yosys picks
// here, with no output register, and stop on any other. The RAM starts with noise, and reads noise on a collision.
`default_nettype none

module DP16KD #(
    parameter DATA_WIDTH_A = 18, DATA_WIDTH_B = 18, REGMODE_A = "NOREG", REGMODE_B = "NOREG",
    parameter CSDECODE_A = "0b000", CSDECODE_B = "0b000", CLKAMUX = "CLKA", CLKBMUX = "CLKB"
) (
    input  wire ADA13, ADA12, ADA11, ADA10, ADA9, ADA8, ADA7, ADA6, ADA5, ADA4, ADA3, ADA2, ADA1, ADA0,
    input  wire ADB13, ADB12, ADB11, ADB10, ADB9, ADB8, ADB7, ADB6, ADB5, ADB4, ADB3, ADB2, ADB1, ADB0,
    input  wire DIA17, DIA16, DIA15, DIA14, DIA13, DIA12, DIA11, DIA10, DIA9, DIA8, DIA7, DIA6, DIA5, DIA4, DIA3,
                DIA2, DIA1, DIA0,
    input  wire DIB17, DIB16, DIB15, DIB14, DIB13, DIB12, DIB11, DIB10, DIB9, DIB8, DIB7, DIB6, DIB5, DIB4, DIB3,
                DIB2, DIB1, DIB0,
    output wire DOA17, DOA16, DOA15, DOA14, DOA13, DOA12, DOA11, DOA10, DOA9, DOA8, DOA7, DOA6, DOA5, DOA4, DOA3,
                DOA2, DOA1, DOA0,
    output wire DOB17, DOB16, DOB15, DOB14, DOB13, DOB12, DOB11, DOB10, DOB9, DOB8, DOB7, DOB6, DOB5, DOB4, DOB3,
                DOB2, DOB1, DOB0,
    input  wire CLKA, CEA, OCEA, WEA, RSTA, CSA2, CSA1, CSA0,
    input  wire CLKB, CEB, OCEB, WEB, RSTB, CSB2, CSB1, CSB0
);
  wire [13:0] write_address = {ADA13, ADA12, ADA11, ADA10, ADA9, ADA8, ADA7, ADA6, ADA5, ADA4, ADA3, ADA2, ADA1,
      ADA0};
  wire [13:0] read_address = {ADB13, ADB12, ADB11, ADB10, ADB9, ADB8, ADB7, ADB6, ADB5, ADB4, ADB3, ADB2, ADB1,
      ADB0};
  // A writes and B reads. A word of 36 bits has its lower half on A's pins, and its upper half on B's.
  wire [35:0] written;
  reg [17:0] out_a, out_b;
  assign written[17:0] = {DIA17, DIA16, DIA15, DIA14, DIA13, DIA12, DIA11, DIA10, DIA9, DIA8, DIA7, DIA6, DIA5,
      DIA4, DIA3, DIA2, DIA1, DIA0};
  assign written[35:18] = {DIB17, DIB16, DIB15, DIB14, DIB13, DIB12, DIB11, DIB10, DIB9, DIB8, DIB7, DIB6, DIB5,
      DIB4, DIB3, DIB2, DIB1, DIB0};
  assign {DOA17, DOA16, DOA15, DOA14, DOA13, DOA12, DOA11, DOA10, DOA9, DOA8, DOA7, DOA6, DOA5, DOA4, DOA3, DOA2,
      DOA1, DOA0} = out_a;
  assign {DOB17, DOB16, DOB15, DOB14, DOB13, DOB12, DOB11, DOB10, DOB9, DOB8, DOB7, DOB6, DOB5, DOB4, DOB3, DOB2,
      DOB1, DOB0} = out_b;

  localparam WRITE_BYTES = DATA_WIDTH_A / 9, READ_BYTES = DATA_WIDTH_B / 9;

  reg [8:0] bytes[0:2047];
  reg [35:0] word;

  initial begin
    for (integer i = 0; i < 2048; i = i + 1) bytes[i] = $random;
    {out_a, out_b} = {$random, $random};
    if (DATA_WIDTH_A % 9 || DATA_WIDTH_B % 9) $fatal(1, "error: %m has a port width that is not modelled");
    if ({REGMODE_A, REGMODE_B, CLKAMUX, CLKBMUX, CSDECODE_A, CSDECODE_B} != "NOREGNOREGCLKACLKB0b0000b000")
      $fatal(1, "error: %m is in a mode that is not modelled");
  end

  wire [10:0] first_written = write_address[13:3] / WRITE_BYTES * WRITE_BYTES;
  wire [10:0] first_read = read_address[13:3] / READ_BYTES * READ_BYTES;
  // On a wide port, the lowest address pins enable the bytes.
  wire [3:0] enables = {4{CEA && WEA}} & (WRITE_BYTES == 1 ? 4'b1 : write_address[3:0] % (1 << WRITE_BYTES));

  always @(posedge CLKA) begin
    if ((WEB && CEB) || RSTA || RSTB || {CSA2, CSA1, CSA0, CSB2, CSB1, CSB0})
      $fatal(1, "error: %m is used in a way that is not modelled");
    for (integer i = 0; i < WRITE_BYTES; i = i + 1) if (enables[i]) bytes[first_written+i] <= written[9*i+:9];
  end

  wire collides = enables && first_written < first_read + READ_BYTES && first_read < first_written + WRITE_BYTES;

  always @(posedge CLKB)
    if (CEB) begin
      for (integer i = 0; i < READ_BYTES; i = i + 1) word[9*i+:9] = collides !== 1'b0 ? $random : bytes[first_read+i];
      if (READ_BYTES == 4) {out_b, out_a} <= word;
      else out_b <= word[17:0];
    end
endmodule

module MULT18X18D (
    input  wire A17, A16, A15, A14, A13, A12, A11, A10, A9, A8, A7, A6, A5, A4, A3, A2, A1, A0,
    input  wire B17, B16, B15, B14, B13, B12, B11, B10, B9, B8, B7, B6, B5, B4, B3, B2, B1, B0,
    input  wire C17, C16, C15, C14, C13, C12, C11, C10, C9, C8, C7, C6, C5, C4, C3, C2, C1, C0,
    output wire P35, P34, P33, P32, P31, P30, P29, P28, P27, P26, P25, P24, P23, P22, P21, P20, P19, P18, P17, P16,
                P15, P14, P13, P12, P11, P10, P9, P8, P7, P6, P5, P4, P3, P2, P1, P0,
    input  wire SIGNEDA, SIGNEDB, SOURCEA, SOURCEB
);
  wire [17:0] a = {A17, A16, A15, A14, A13, A12, A11, A10, A9, A8, A7, A6, A5, A4, A3, A2, A1, A0};
  wire [17:0] b = {B17, B16, B15, B14, B13, B12, B11, B10, B9, B8, B7, B6, B5, B4, B3, B2, B1, B0};
  wire signed [35:0] product = $signed({SIGNEDA && a[17], a}) * $signed({SIGNEDB && b[17], b});
  assign {P35, P34, P33, P32, P31, P30, P29, P28, P27, P26, P25, P24, P23, P22, P21, P20, P19, P18, P17, P16, P15,
      P14, P13, P12, P11, P10, P9, P8, P7, P6, P5, P4, P3, P2, P1, P0} = SOURCEA || SOURCEB ? 36'bx : product;
endmodule

`default_nettype wire
