// A loop is on its last turn, and done, exactly when a plain counter says so.
module loop_proof (
    input wire       clk, start, advance,
    input wire [3:0] any_last_turn
);
  wire started, last, done;
  wire [3:0] last_turn;
  reg [3:0] turn;

  proof_steady #(4) length (clk, start, any_last_turn, last_turn, started);
  bitvgg_loop #(4) loop (.*);

  always @(posedge clk) if (start || advance) turn <= start || turn == last_turn ? 0 : turn + 1;

  always @* if (started && !start) begin
    knows_its_last_turn: assert (last == (turn == last_turn));
    ends_with_it: assert (done == (advance && turn == last_turn));
    longest: cover (done && turn == 15);
    shortest: cover (done && last_turn == 0);
  end
endmodule
