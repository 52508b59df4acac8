// The test plan's points inside the engine: situations that no shape of network alone brings about.
`default_nettype none
`include "bitvgg_defs.vh"
`define T bitvgg_top
`define E bitvgg_top.engine
`define ALIGNER `E.loader.aligner
`define ADDER `E.writer.adder
`define READER `E.compute_unit.reader
`define PACER `E.compute_unit.pacer
`define POOL `E.compute_unit.pool
`define WALKER `E.compute_unit.walker
`define POINT(name, happens) name: cover property (@(posedge `T.aclk) `T.aresetn && (happens));

module cover_points;
  wire running = !`T.halt;
  wire walking = running && `WALKER.active;

  `POINT(walker_out_of_credits, walking && !`PACER.has_credit)
  `POINT(walker_waits_for_loaded_rows, walking && !`PACER.has_rows)
  `POINT(walker_waits_for_written_results, walking && !`PACER.is_written)
  `POINT(walker_waits_between_parameters, walking && `WALKER.is_parameters && !`WALKER.reads_parameters)
  `POINT(walker_waits_for_a_residual, walking && `PACER.ready && !`WALKER.ready)
  `POINT(residual_read_beside_a_step, running && `READER.reads && `E.step_valid)
  `POINT(residual_queue_full, running && `READER.active && `READER.words_owed == `RESIDUAL_WORDS)
  `POINT(residuals_of_two_computations_queued, running && `READER.start && `READER.words_owed != 0)
  `POINT(adder_waits_for_room, running && `ADDER.active && `ADDER.result_valid && !`ADDER.quarter_taken)
  `POINT(row_loaded_as_a_row_ends, walking && `PACER.following && `PACER.row_done && `PACER.row_loaded)
  `POINT(result_taken_as_a_computation_starts, running && `PACER.start && `PACER.result_taken)
  `POINT(pool_skips_padding, running && `POOL.codes_coming && !`POOL.counts)
  `POINT(pool_window_ends_in_padding, running && `POOL.ends && !`POOL.counts)
  `POINT(result_comes_before_its_store, running && `E.result_valid && !`E.writing)
  `POINT(word_straddles_two_beats, running && `E.loader.cut && `ALIGNER.straddles)
  `POINT(word_waits_for_its_second_beat,
         running && `ALIGNER.held_valid && !`ALIGNER.spent && `ALIGNER.straddles && !`ALIGNER.beat_valid)
  `POINT(load_waits_for_a_bank, running && !`E.map_ram.load_ready)
  `POINT(result_waits_for_a_bank, running && !`E.map_ram.result_ready)
  `POINT(weights_load_while_the_array_reads, running && `E.weights_valid && `E.weight_read_valid)
  `POINT(all_three_units_work, running && `E.loading && `E.walking && `E.writing)
  `POINT(instruction_queue_full, running && `E.fetcher.ahead == 8)
  `POINT(fetch_and_load_compete, running && `T.fetch_valid && `T.load_valid && `T.fetch_ready)
  `POINT(eight_reads_in_flight, `T.bus_watch.read_address.in_flight == 8)
  `POINT(eight_writes_in_flight, `T.bus_watch.write_address.in_flight == 8)
  `POINT(write_queue_full, running && `T.store_word_valid && !`T.store_word_ready)
  `POINT(read_data_held_back, `T.m_axi_rvalid && !`T.m_axi_rready)
  `POINT(read_address_stalled, `T.m_axi_arvalid && !`T.m_axi_arready)
  `POINT(write_address_stalled, `T.m_axi_awvalid && !`T.m_axi_awready)
  `POINT(write_data_stalled, `T.m_axi_wvalid && !`T.m_axi_wready)
  `POINT(read_burst_of_16, `T.m_axi_arvalid && `T.m_axi_arlen == 15)
  `POINT(write_burst_of_16, `T.m_axi_awvalid && `T.m_axi_awlen == 15)
  `POINT(read_burst_of_1, `T.m_axi_arvalid && `T.m_axi_arlen == 0)
  `POINT(write_burst_of_1, `T.m_axi_awvalid && `T.m_axi_awlen == 0)
  `POINT(read_burst_ends_at_4_kib, `T.m_axi_arvalid && &(`T.m_axi_araddr[11:3] + 9'(`T.m_axi_arlen)))
  `POINT(write_burst_ends_at_4_kib, `T.m_axi_awvalid && &(`T.m_axi_awaddr[11:3] + 9'(`T.m_axi_awlen)))
  `POINT(reads_drain_after_a_stop, !running && `T.m_axi_rvalid)
  `POINT(write_data_drains_after_a_stop, !running && `T.m_axi_wvalid)
  `POINT(register_address_before_data, `T.s_axi_awvalid && !`T.s_axi_wvalid)
  `POINT(register_data_before_address, `T.s_axi_wvalid && !`T.s_axi_awvalid)
  `POINT(register_answer_stalled, `T.s_axi_rvalid && !`T.s_axi_rready)
  `POINT(start_while_busy, running && `T.control.start)
  `POINT(stopped_by_a_read_error, `T.control.status[`STATUS_READ_ERROR])
  `POINT(stopped_by_a_write_error, `T.control.status[`STATUS_WRITE_ERROR])
  `POINT(stopped_by_its_bounds, `T.control.status[`STATUS_OUT_OF_BOUNDS])
  `POINT(stopped_by_the_watchdog, `T.control.status[`STATUS_TIMED_OUT])
  `POINT(aborted_while_computing, running && `T.control.abort && `T.step_valid)
  `POINT(interrupt_raised, `T.irq)

  reset_with_bursts_in_flight: cover property (@(posedge `T.aclk) !`T.aresetn && `T.reads_pending);
endmodule

bind bitvgg_top cover_points cover_points ();

`undef POINT
`undef WALKER
`undef POOL
`undef PACER
`undef READER
`undef ADDER
`undef ALIGNER
`undef E
`undef T
`default_nettype wire
