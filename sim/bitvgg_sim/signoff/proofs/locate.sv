// With the window: each tap gets the word of the bank that `isa.Block` puts it in, or the pad code if it lies
// outside. That bank is given the tap's address, so no two taps want the same one. Each place of a byte is
// dealt the digit that it asks for. A step with the same words as the last keeps them.
`include "bitvgg_defs.vh"

module locate_proof (
    input wire                        clk, same_words,
    input wire [  `POSITION_BITS-1:0] at,
    input wire [                 1:0] tap_row, tap_column,
    input wire [                 7:0] pad_byte, digits,
    input wire [`TAPS*`WORD_BITS-1:0] words, kept
);
  localparam A = `MAP_ADDRESS_BITS, C = `COORDINATE_BITS, W = `WORD_BITS;

  wire [`LOCATION_BITS-1:0] location;
  wire [`TAPS*W-1:0] by_row, taps, dealt;

  bitvgg_locate locate (.clk(clk), .at(at), .out(location));
  bitvgg_window window (.rows(location[`LOCATION_ROWS]), .columns(location[`LOCATION_COLUMNS]), .*);

  wire [`TAPS*A-1:0] addresses = location[`LOCATION_ADDRESSES];
  wire [`SOURCE_BITS-1:0] source = at[`POSITION_SOURCE];
  wire [`THIRDS_BITS-1:0] y = at[`POSITION_Y], x = at[`POSITION_X];
  wire [C-1:0] word = at[`POSITION_WORD];
  wire [`TAPS-1:0] wanted = at[`POSITION_TAPS];
  wire [1:0] form = at[`POSITION_FORM];
  wire [A-1:0] row_stride = source[`SOURCE_ROW_STRIDE], column_stride = source[`SOURCE_COLUMN_STRIDE];
  wire [3:0] ninth = word % 4'd9;

  wire [3:0] t = 4'd3 * tap_row + tap_column;
  wire [3:0] down = y[1:0] + (form == `FORM_SQUARE ? tap_row : 2'd0);
  wire [3:0] across = x[1:0] + (form == `FORM_SQUARE || form == `FORM_ROW ? tap_column : 2'd0);
  wire [3:0] deep = form == `FORM_SQUARE ? 4'd0 : form == `FORM_PIXEL ? tap_row + 4'd3 * tap_column : tap_row;
  wire [4:0] skew = ninth + deep;
  wire [3:0] bank = (down + skew) % 5'd3 * 5'd3 + (across + skew / 5'd3) % 5'd3;

  wire [C-1:0] row = 2'd3 * y[`THIRDS_BITS-1:2] + down, column = 2'd3 * x[`THIRDS_BITS-1:2] + across;
  wire is_inside = source[`SOURCE_TOP] <= row && row < source[`SOURCE_BOTTOM] &&
      source[`SOURCE_LEFT] <= column && column < source[`SOURCE_RIGHT];

  // Solvers cannot regroup wide products, so an address's lowest bits stand for the rest.
  wire [2:0] address = source[`SOURCE_ADDRESS] + word + deep +
      (y[`THIRDS_BITS-1:2] + (down >= 3)) * row_stride + (x[`THIRDS_BITS-1:2] + (across >= 3)) * column_stride;

  wire [W-1:0] given = taps >> 10'(t * W), stored = words >> 10'(bank * W);
  wire [2:0] asked = addresses >> 10'(bank * A);

  for (genvar place = 0; place < W / 2; place = place + 1) begin : dealing
    wire [W-1:0] own = dealt >> 10'(t * W);
    wire [7:0] its_byte = given[place/4*8+:8];

    always @* assert (own[2*place+:2] == its_byte[2*digits[place%4*2+:2]+:2]);
  end

  always @* begin
    assume (y[1:0] < 3 && x[1:0] < 3 && tap_row < 3 && tap_column < 3);
    words_run_from_a_multiple_of_three: assume (deep == 0 || ninth % 4'd3 == 4'd0);
    keeps_its_words: assert (!same_words || by_row == kept);
    gets_its_word: assert (same_words || given == (wanted[t] && is_inside ? stored : {(W / 8) {pad_byte}}));
    its_bank_has_its_address: assert (asked == address);
    knows_the_first_tap: assert (t != 0 || location[`LOCATION_STARTS_INSIDE] == is_inside);
    reads_a_pixel: cover (!same_words && wanted[t] && is_inside && t == 8 && bank == 0 && form == `FORM_PIXEL);
    reads_padding: cover (wanted[t] && !is_inside && location[`LOCATION_STARTS_INSIDE]);
  end
endmodule
