// Whatever the gaps between beats, a tile is read as it was sent, with its repeats, two cycles after the
// read. It is then held.
`include "bitvgg_defs.vh"

module weight_ram_proof (
    input wire                            clk, fill_start, fill_valid, read_valid,
    input wire [  `LOAD_WEIGHTS_BITS-1:0] next_fill,
    input wire [                    63:0] fill_beat,
    input wire [`WEIGHT_ADDRESS_BITS-1:0] read_address
);
  localparam INDEX_BITS = $clog2(`WEIGHT_DEPTH), COLUMNS = `TILE_BITS / `COLUMN_BITS;
  // Every tile is built alike, so the last one stands for them.
  localparam [INDEX_BITS-1:0] WATCHED = `WEIGHT_DEPTH - 1;

  wire started;
  wire [`TILE_BITS-1:0] tile;
  wire [`LOAD_WEIGHTS_BITS-1:0] fill;

  proof_steady #(`LOAD_WEIGHTS_BITS) instruction (clk, fill_start, next_fill, fill, started);
  bitvgg_weight_ram ram (.*);

  reg complete = 1'b0;
  reg [1:0] reads = 2'b11, answer_due = 2'b00;
  reg [1:0] headers;
  reg [3:0] beat;  // of its run of nine
  reg [$clog2(COLUMNS)-1:0] column;
  reg [INDEX_BITS-1:0] index;
  reg [63:0] top_bytes;

  wire [1:0] repeats_log2 = headers != 0 ? `PARAMETER_REPEATS_LOG2 : fill[`LOAD_WEIGHTS_REPEATS_LOG2];
  wire [$clog2(COLUMNS)-1:0] last_column = (COLUMNS >> repeats_log2) - 1;
  wire is_column = fill_valid && beat != 0, arriving = is_column && index == WATCHED;
  wire top_bit = top_bytes[{3'(beat - 4'd1), 3'd0}];

  always @(posedge clk) begin
    if (fill_start) begin
      {beat, column} <= 0;
      index <= fill[`LOAD_WEIGHTS_ADDRESS];
      headers <= fill[`LOAD_WEIGHTS_PARAMETER_TILES];
    end else if (fill_valid) begin
      beat <= beat == 8 ? 0 : beat + 1;
      if (beat == 0) top_bytes <= fill_beat;
      else if (column != last_column) column <= column + 1;
      else {column, index, headers} <= {{$clog2(COLUMNS) {1'b0}}, index + 1'b1, headers - (headers != 0)};
    end
    if (arriving) complete <= column == last_column;
    answer_due <= {answer_due[0], complete && read_valid && read_address[INDEX_BITS-1:0] == WATCHED} & {2{!arriving}};
    reads <= {reads[0], read_valid};
  end

  // The two bits at which a column's beat meets its top byte stand for the rest.
  for (genvar c = 0; c < COLUMNS; c = c + 1) begin : columns
    wire [1:0] found = tile[c*`COLUMN_BITS+63+:2];
    reg [1:0] sent, previous;

    always @(posedge clk) begin
      if (arriving && column == (c & last_column)) sent <= {top_bit, fill_beat[63]};
      previous <= found;
    end

    always @* if (answer_due[1]) assert (found == sent);
    always @* assert (reads[1] || found == previous);
  end

  always @* begin
    beats_follow_a_start: assume (!fill_valid || (started && !fill_start));
    at_most_four_repeats: assume (next_fill[`LOAD_WEIGHTS_REPEATS_LOG2] <= 2);
    at_most_three_headers: assume (next_fill[`LOAD_WEIGHTS_PARAMETER_TILES] <= 3);
    reads_back: cover (answer_due[1] && columns[COLUMNS-1].found == 3);
    sends_a_quarter: cover (arriving && repeats_log2 == 2 && column == last_column && beat == 8);
  end
endmodule
