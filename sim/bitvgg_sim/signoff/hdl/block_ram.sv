// Yosys has no simulation model of the block RAM. This one follows UG473, for the modes that Yosys picks here:
// ports of 9, 18, 36 or 72 bits with no output register. It starts with noise, and reads noise on a collision.
`default_nettype none

module RAMB36E1 #(
    parameter RAM_MODE = "TDP", DOA_REG = 0, DOB_REG = 0,
    parameter READ_WIDTH_A = 0, READ_WIDTH_B = 0, WRITE_WIDTH_A = 0, WRITE_WIDTH_B = 0
) (
    input  wire        CLKARDCLK, CLKBWRCLK, ENARDEN, ENBWREN,
    input  wire        REGCEAREGCE, REGCEB, RSTRAMARSTRAM, RSTRAMB, RSTREGARSTREG, RSTREGB,
    input  wire [15:0] ADDRARDADDR, ADDRBWRADDR,
    input  wire [31:0] DIADI, DIBDI,
    input  wire [ 3:0] DIPADIP, DIPBDIP, WEA,
    input  wire [ 7:0] WEBWE,
    output reg  [31:0] DOADO, DOBDO,
    output reg  [ 3:0] DOPADOP, DOPBDOP
);
  // In simple dual-port mode A reads and B writes, each over both ports' data pins.
  localparam SIMPLE = RAM_MODE == "SDP";

  reg [8:0] bytes[0:4095];
  reg [63:0] data;
  reg [7:0] parity;

  initial begin
    for (integer i = 0; i < 4096; i = i + 1) bytes[i] = $random;
    {DOADO, DOBDO, DOPADOP, DOPBDOP} = {$random, $random, $random};
    if (READ_WIDTH_A % 9 || READ_WIDTH_B % 9 || WRITE_WIDTH_A % 9 || WRITE_WIDTH_B % 9)
      $fatal(1, "error: %m has a port width that is not modelled");
    if (DOA_REG || DOB_REG) $fatal(1, "error: %m has an output register, which is not modelled");
  end

  function automatic integer first_byte(input [15:0] address, input integer width);
    first_byte = width ? address[14:3] / (width / 9) * (width / 9) : 0;
  endfunction

  task automatic read(input [15:0] address, input integer width, input collides);
    for (integer i = 0; i < width / 9; i = i + 1)
      {parity[i], data[8*i+:8]} = collides !== 1'b0 ? $random : bytes[first_byte(address, width)+i];
  endtask

  task automatic write(input [15:0] address, input integer width, input [7:0] enables,
                       input [63:0] bits, input [7:0] ninth);
    for (integer i = 0; i < width / 9; i = i + 1)
      if (enables[i]) bytes[first_byte(address, width)+i] <= {ninth[i], bits[8*i+:8]};
  endtask

  wire a_writes = ENARDEN && WRITE_WIDTH_A && WEA, b_writes = ENBWREN && WRITE_WIDTH_B && WEBWE;
  wire a_collides =
      b_writes && first_byte(ADDRARDADDR, WRITE_WIDTH_B) == first_byte(ADDRBWRADDR, WRITE_WIDTH_B);
  wire b_collides =
      a_writes && first_byte(ADDRARDADDR, WRITE_WIDTH_A) == first_byte(ADDRBWRADDR, WRITE_WIDTH_A);

  always @(posedge CLKARDCLK) begin
    if (a_writes) write(ADDRARDADDR, WRITE_WIDTH_A, WEA, DIADI, DIPADIP);
    if (ENARDEN && READ_WIDTH_A) begin
      read(ADDRARDADDR, READ_WIDTH_A, a_collides);
      {DOADO, DOPADOP} <= {data[31:0], parity[3:0]};
      if (SIMPLE) {DOBDO, DOPBDOP} <= {data[63:32], parity[7:4]};
    end
  end

  always @(posedge CLKBWRCLK) begin
    if (b_writes && WRITE_WIDTH_B == 72) write(ADDRBWRADDR, 72, WEBWE, {DIBDI, DIADI}, {DIPBDIP, DIPADIP});
    else if (b_writes) write(ADDRBWRADDR, WRITE_WIDTH_B, WEBWE, DIBDI, DIPBDIP);
    if (ENBWREN && READ_WIDTH_B) begin
      read(ADDRBWRADDR, READ_WIDTH_B, b_collides);
      {DOBDO, DOPBDOP} <= {data[31:0], parity[3:0]};
    end
  end
endmodule

`default_nettype wire
