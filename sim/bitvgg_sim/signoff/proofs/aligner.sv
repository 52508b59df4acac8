// Any one wanted byte comes out unchanged, after exactly those before it. A word is cut in every cycle in
// which its bytes are there, and the stream ends with its last byte.
module aligner_proof (
    input wire        clk, reset, beat_valid, is_last, advance, follow,
    input wire [63:0] beat,
    input wire [ 2:0] first_byte, final_byte, span, any_byte
);
  wire rst, beat_ready, cut, ended;
  wire [63:0] word;

  proof_reset resets (clk, reset, rst);
  bitvgg_aligner aligner (.*);

  reg following, goes_on, end_due;
  reg [1:0] followed, on_its_way;
  reg [2:0] halfway_place, place;
  reg [3:0] backlog;  // wanted bytes that have been taken and not yet cut
  reg [3:0] ahead;    // of the followed byte

  wire taken = beat_valid && beat_ready;
  wire [3:0] offered = final_byte - first_byte + 4'd1, size = span + 4'd1, gone = cut ? size : 0;
  wire [3:0] next_backlog = backlog + (taken ? offered : 0) - gone;
  wire picks = !following && on_its_way == 0 && taken && follow && first_byte <= any_byte && any_byte <= final_byte;
  wire [3:0] distance = picks ? backlog + any_byte - first_byte : ahead;
  wire leaves = (following || picks) && distance < gone;

  // A byte's two ends stand for its other bits.
  function [1:0] ends(input [63:0] bytes, input [2:0] which);
    ends = {bytes[8*which+7], bytes[8*which]};
  endfunction

  always @(posedge clk) begin
    backlog <= rst ? 0 : next_backlog;
    end_due <= !rst && (taken ? is_last : end_due && !ended);
    if (taken) goes_on <= final_byte == 7 && !is_last;
    if (picks) followed <= ends(beat, any_byte);
    following <= !rst && (following || picks) && !leaves;
    ahead <= distance - gone;
    if (advance) {on_its_way, place, halfway_place} <= {on_its_way[0], leaves, halfway_place, distance[2:0]};
    if (rst) on_its_way <= 0;
  end

  always @* if (!rst) begin
    some_byte_is_wanted: assume (first_byte <= final_byte);
    if (backlog != 0 && size > backlog) begin
      no_word_crosses_a_gap: assume (goes_on && (!beat_valid || (first_byte == 0 && size <= backlog + offered + 0)));
    end
    cuts_when_it_can: assert (cut == (advance && backlog != 0 && (size <= backlog || beat_valid)));
    takes_a_beat_when_it_needs_one: assert (beat_ready == (gone >= backlog));
    ends_with_the_last_byte: assert (ended == (end_due && gone >= backlog));
    keeps_order_and_data: assert (!on_its_way[1] || ends(word, place) == followed);
    delivers_across_two_beats: cover (picks && leaves && distance == 7);
    delivers: cover (on_its_way[1] && place == 2 && followed == 3 && ended);
  end
endmodule
