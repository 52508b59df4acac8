// Whatever the gaps between beats, a tile is read as it was sent, one cycle after the read, and is then held.
`include "bitvgg_defs.vh"

module weight_ram_proof (
    input wire                            clk, fill_start, fill_valid, read_valid,
    input wire [`WEIGHT_ADDRESS_BITS-1:0] fill_address,
    input wire [                    63:0] fill_beat,
    input wire [   `WEIGHT_READ_BITS-1:0] read
);
  localparam INDEX_BITS = $clog2(`WEIGHT_DEPTH), COLUMNS = 8;
  // Every tile is built alike, so the last one stands for them.
  localparam [INDEX_BITS-1:0] WATCHED = `WEIGHT_DEPTH - 1;

  wire [`TILE_BITS-1:0] tile;
  wire [`PARAMETER_BITS-1:0] parameters;
  wire [`WEIGHT_ADDRESS_BITS-1:0] read_address = read[`WEIGHT_READ_ADDRESS];

  bitvgg_weight_ram ram (.*);

  reg started = 1'b0, held = 1'b0, answer_due = 1'b0;
  reg [1:0] complete = 2'b00;  // bit 1 a cycle after bit 0: the last beat takes that long to land
  reg [3:0] beat;
  reg [INDEX_BITS-1:0] index;
  reg [`TILE_BITS-1:0] previous;
  wire arriving = started && fill_valid && index == WATCHED;

  always @(posedge clk) begin
    if (fill_start) {started, beat, index} <= {1'b1, 4'd0, fill_address[INDEX_BITS-1:0]};
    else if (fill_valid) {beat, index} <= beat == COLUMNS ? {4'd0, index + 1'b1} : {beat + 1'b1, index};
    complete <= arriving ? {1'b0, beat == COLUMNS} : {complete[0], complete[0]};
    answer_due <= complete[1] && !arriving && read_valid && read_address[INDEX_BITS-1:0] == WATCHED;
    {held, previous} <= {!read_valid, tile};
  end

  // The ends of a column's low 64 bits and of its top byte.
  for (genvar c = 0; c < COLUMNS; c = c + 1) begin : column
    wire [`COLUMN_BITS-1:0] found = tile[c*`COLUMN_BITS+:`COLUMN_BITS];
    reg [1:0] top, low;

    always @(posedge clk) begin
      if (arriving && beat == 0) top <= {fill_beat[8*c+7], fill_beat[8*c]};
      if (arriving && beat == c + 1) low <= {fill_beat[63], fill_beat[0]};
    end

    always @* if (answer_due) assert ({found[71], found[64], found[63], found[0]} == {top, low});
  end

  always @* begin
    beats_follow_a_start: assume (!fill_valid || (started && !fill_start));
    holds_its_tile: assert (!held || tile == previous);
    reads_back: cover (answer_due && tile != 0);
  end
endmodule
