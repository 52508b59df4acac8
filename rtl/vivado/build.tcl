# Builds the PYNQ-Z2 overlay, with Vivado 2022.1 or 2024.1:
#
#     vivado -mode batch -source rtl/vivado/build.tcl -tclargs CONFIG CLOCK_MHZ FOLDER
#
# FOLDER gets reports/ and project/, and bitvgg.bit and bitvgg.hwh only if timing is met.

set scripts [file dirname [file normalize [info script]]]
source [file join $scripts block_design.tcl]

set PART xc7z020clg400-1
set NAME bitvgg
set SHORTEST_PERIOD_NS 4
set LONGEST_PERIOD_NS 63

# The board's clock is 1,000 MHz over a whole number. This picks the fastest that is not above `mhz`, which
# may have been rounded down.
proc period_for {mhz} {
    if {[regexp {^[1-9][0-9]*(\.[0-9]+)?$} $mhz]} {
        set period [expr {int(ceil(1000.0 / $mhz / 1.001))}]
        if {$mhz <= 1000 / $::SHORTEST_PERIOD_NS && $period <= $::LONGEST_PERIOD_NS} {
            return $period
        }
    }
    error "CLOCK_MHZ must be a number from [clock_name $::LONGEST_PERIOD_NS]\
        to [clock_name $::SHORTEST_PERIOD_NS], not \"$mhz\""
}

proc clock_name {period_ns} {
    format %.4g [expr {1000.0 / $period_ns}]
}

# The same files as bitvgg_sim.design gives the simulators.
proc rtl_folder {} {
    if {[info exists ::env(BITVGG_RTL)] && $::env(BITVGG_RTL) ne ""} {
        return [file normalize $::env(BITVGG_RTL)]
    }
    file dirname $::scripts
}

proc generated_folder {config} {
    set known [lsort [glob -nocomplain -tails -types d -directory [file join [rtl_folder] generated] *]]
    if {[string tolower $config] ni $known} {
        error "unknown configuration \"$config\"; choose from [join $known {, }]"
    }
    file join [rtl_folder] generated [string tolower $config]
}

proc add_rtl {generated} {
    foreach folder [list [rtl_folder] $generated] {
        add_files -norecurse [lsort [glob -directory $folder *.v]]
    }
    # A module reference finds a header only if the project lists it.
    add_files -norecurse [list [file join $generated bitvgg_defs.vh]]
    set_property file_type {Verilog Header} [get_files bitvgg_defs.vh]
    set_property include_dirs [list $generated] [current_fileset]
    update_compile_order -fileset sources_1
}

proc add_wrapper {} {
    set design [get_files $::NAME.bd]
    # One synthesis run over everything, so that it sees the header's folder.
    set_property synth_checkpoint_mode None $design
    generate_target all $design
    add_files -norecurse [list [make_wrapper -files $design -top]]
    set_property top ${::NAME}_wrapper [current_fileset]
    update_compile_order -fileset sources_1
}

proc complete_run {run} {
    launch_runs $run
    wait_on_run $run
    if {[get_property PROGRESS [get_runs $run]] ne "100%"} {
        error "$run failed; see [file join [get_property DIRECTORY [get_runs $run]] runme.log]"
    }
}

proc worst_slack {check} {
    get_property SLACK [get_timing_paths -max_paths 1 -nworst 1 $check]
}

proc check_timing_met {period_ns report} {
    set timed_ns [get_property PERIOD [get_clocks clk_fpga_0]]
    if {abs($timed_ns - $period_ns) > 0.005} {
        error "the design was timed for $timed_ns ns, but the board would clock it at $period_ns ns"
    }
    set setup [worst_slack -setup]
    if {$setup < 0} {
        set passing [expr {int(ceil($period_ns - $setup))}]
        error "timing is not met at [clock_name $period_ns] MHz: the worst slack is $setup ns.\
            This layout would pass with CLOCK_MHZ=[clock_name $passing]; see $report"
    }
    set hold [worst_slack -hold]
    if {$hold < 0} {
        error "a hold time is missed by [expr {-$hold}] ns, which no slower clock cures; see $report"
    }
    return $setup
}

proc build {config mhz folder} {
    set period_ns [period_for $mhz]
    set generated [generated_folder $config]
    set folder [file normalize $folder]
    set project [file join $folder project]
    set reports [file join $folder reports]
    file mkdir $reports
    puts "Building the $config overlay for [clock_name $period_ns] MHz"

    create_project -force $::NAME $project -part $::PART
    add_rtl $generated
    create_overlay_design $::NAME $period_ns
    add_wrapper
    complete_run synth_1
    set_property strategy Performance_ExtraTimingOpt [get_runs impl_1]
    set_property STEPS.POST_ROUTE_PHYS_OPT_DESIGN.IS_ENABLED true [get_runs impl_1]
    complete_run impl_1

    open_run impl_1
    report_timing_summary -max_paths 10 -file [file join $reports timing.rpt]
    report_utilization -file [file join $reports utilization.rpt]
    report_utilization -hierarchical -file [file join $reports hierarchy.rpt]
    report_power -file [file join $reports power.rpt]
    report_drc -file [file join $reports drc.rpt]
    set slack [check_timing_met $period_ns [file join $reports timing.rpt]]

    # The pair is replaced only when both are ready, so that an older .hwh never describes a newer .bit.
    set bitstream [file join $project $::NAME.bit]
    write_bitstream -force $bitstream
    set description [file join $project $::NAME.gen sources_1 bd $::NAME hw_handoff $::NAME.hwh]
    file copy -force $description $bitstream $folder
    puts "Wrote [file join $folder $::NAME.bit]: $config at [clock_name $period_ns] MHz, with $slack ns of slack"
}

if {[llength $argv] != 3} {
    puts stderr "usage: vivado -mode batch -source build.tcl -tclargs CONFIG CLOCK_MHZ FOLDER"
    exit 2
}
if {[catch {build {*}$argv} message]} {
    puts stderr "bitvgg: $message"
    exit 1
}
