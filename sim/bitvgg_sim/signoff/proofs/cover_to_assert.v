// A Yosys techmap rule. A counterexample to "this never happens" is a trace in which it does.
module \$cover (
    input A,
    input EN
);
  \$assert _TECHMAP_REPLACE_ (.A(!A), .EN(EN));
endmodule
