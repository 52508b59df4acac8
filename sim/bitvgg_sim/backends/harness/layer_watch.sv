// Tells the waveform's recorder which layer the walker is on. It can be ahead of the oldest unfinished one.
`default_nettype none
`include "bitvgg_defs.vh"

module layer_watch;
  wire walking = bitvgg_top.engine.walking;
  wire [7:0] walked_layer = bitvgg_top.engine.compute[`INSTRUCTION_LAYER];
endmodule

bind bitvgg_top layer_watch layer_watch ();

`default_nettype wire
