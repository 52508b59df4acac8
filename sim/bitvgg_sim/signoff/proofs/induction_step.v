// A Yosys techmap rule. From any state in which every assertion holds, they must hold a cycle later.
module \$assert (
    input A,
    input EN
);
  wire first;

  \$initstate initial_state (.Y(first));
  \$assume before (.A(A), .EN(EN && first));
  \$assert after (.A(A), .EN(EN && !first));
endmodule
