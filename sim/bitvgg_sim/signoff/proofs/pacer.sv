// A step may go exactly when its result has a credit, the rows that it reads are loaded, and the earlier
// results that it reads are written. So the queue of results never overflows.
`include "bitvgg_defs.vh"

module pacer_proof (
    input wire       clk, reset, start, row_done, result_made, result_taken, load_start, loading, row_loaded,
    input wire [5:0] any_compute
);
  wire rst, started, ready, says_written;
  wire [1:0] unwritten, rows_needed, more_rows;
  reg [`COMPUTE_BITS-1:0] compute;

  always @* begin
    compute = 0;
    compute[`COMPUTE_UNWRITTEN] = unwritten;
    compute[`COMPUTE_ROWS_NEEDED] = rows_needed;
    compute[`COMPUTE_MORE_ROWS] = more_rows;
  end

  proof_reset resets (clk, reset, rst);
  proof_steady #(6) fields (clk, start, any_compute, {unwritten, rows_needed, more_rows}, started);
  bitvgg_pacer pacer (.is_written(says_written), .*);

  reg walking, load_known = 1'b0, follows, first_row;
  reg [3:0] owed, earlier, loaded, needed;

  always @(posedge clk) begin
    walking <= !rst && (walking || start);
    owed <= rst ? 0 : owed + result_made - result_taken;
    earlier <= start ? owed - result_taken : earlier - (result_taken && earlier != 0);
    first_row <= start || (first_row && !row_done);

    load_known <= load_known || load_start;
    loaded <= load_start ? 0 : loaded + row_loaded;
    needed <= start ? rows_needed : needed + (row_done && follows ? more_rows : 0);
    follows <= (start ? rows_needed != 0 : follows) && loading;
  end

  wire has_credit = owed < `RESULT_CREDITS, has_rows = !follows || loaded >= needed;
  wire is_written = earlier <= (first_row ? unwritten : 0);

  always @* begin
    only_a_step_ends_anything: assume (!(result_made || row_done) || (walking && ready && !start));
    only_results_are_taken: assume (!result_taken || owed != 0);
    one_load_at_a_time: assume (!load_start || !(follows || start));
    loads_have_up_to_four_rows: assume ((load_known || !loading) && (!row_loaded || loaded < 4));
    if (!rst) never_overflows: assert (owed <= `RESULT_CREDITS);
    if (!rst && walking && !start) begin
      waits_exactly_when_it_must: assert (ready == (has_credit && has_rows && is_written));
      says_when_it_is_written: assert (says_written == is_written);
      waits_for_a_credit: cover (!has_credit && has_rows && is_written);
      waits_for_a_later_row: cover (has_credit && !has_rows && is_written && !first_row);
      second_row_waits_for_a_write: cover (has_credit && has_rows && !is_written && !first_row);
    end
  end
endmodule
