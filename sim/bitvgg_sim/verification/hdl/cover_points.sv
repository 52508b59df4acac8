// The test plan's points inside the engine: situations that no shape of network alone brings about.
`default_nettype none
`include "bitvgg_defs.vh"
`define T bitvgg_top
`define POINT(name, happens) name: cover property (@(posedge `T.aclk) `T.aresetn && (happens));

module cover_points;
  wire running = !`T.halt;

  `POINT(walker_out_of_credits, running && `T.compute.walker.results_owed == `RESULT_CREDITS)
  `POINT(walker_waits_for_loaded_rows, running && `T.compute.walker.active && !`T.compute.walker.rows_ready)
  `POINT(walker_waits_between_parameters,
         running && `T.compute.walker.is_parameters && `T.compute.walker.active && !`T.compute.walker.go)
  `POINT(load_waits_for_a_bank, running && !`T.map_ram.load_ready)
  `POINT(result_waits_for_a_bank, running && !`T.map_ram.result_ready)
  `POINT(weights_load_while_the_array_reads, running && `T.weights_valid && `T.weight_read_valid)
  `POINT(instruction_queue_full, running && `T.fetcher.ahead == 8)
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
  `POINT(start_while_busy, running && `T.start)
  `POINT(stopped_by_a_read_error, `T.status[`STATUS_READ_ERROR])
  `POINT(stopped_by_a_write_error, `T.status[`STATUS_WRITE_ERROR])
  `POINT(stopped_by_its_bounds, `T.status[`STATUS_OUT_OF_BOUNDS])
  `POINT(stopped_by_the_watchdog, `T.status[`STATUS_TIMED_OUT])
  `POINT(aborted_while_computing, running && `T.abort && `T.step_valid)

  reset_with_bursts_in_flight: cover property (@(posedge `T.aclk) !`T.aresetn && `T.reads_pending);
endmodule

bind bitvgg_top cover_points cover_points ();

`undef POINT
`undef T
`default_nettype wire
