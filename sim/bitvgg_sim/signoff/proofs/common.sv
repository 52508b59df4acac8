// What the proofs share. Every input of a proof's top is free in every cycle, but for its assumptions.

// A reset in the first cycle, and in any later one.
module proof_reset (
    input  wire clk,
    input  wire wanted,
    output wire rst
);
  reg first = 1'b1;

  always @(posedge clk) first <= 1'b0;

  assign rst = first || wanted;
endmodule

// Any value, the same for the whole proof. What holds for it holds for all.
module proof_constant #(
    parameter WIDTH = 1
) (
    input  wire             clk,
    input  wire [WIDTH-1:0] any,
    output wire [WIDTH-1:0] value
);
  reg chosen = 1'b0;
  reg [WIDTH-1:0] kept;

  always @(posedge clk) {chosen, kept} <= {1'b1, value};

  assign value = chosen ? kept : any;
endmodule

// An instruction's field: any value at each `start`, and steady until the next.
module proof_steady #(
    parameter WIDTH = 1
) (
    input  wire             clk,
    input  wire             start,
    input  wire [WIDTH-1:0] any,
    output wire [WIDTH-1:0] value,
    output reg              started = 1'b0
);
  reg [WIDTH-1:0] kept;

  always @(posedge clk) {started, kept} <= {started || start, value};

  assign value = start ? any : kept;
endmodule
