# Finds an engine's Verilog, and the script that fills the array `board`.

# The same files as bitvgg_flow.design gives the simulators.
proc rtl_folder {} {
    if {[info exists ::env(BITVGG_RTL)] && $::env(BITVGG_RTL) ne ""} {
        return [file normalize $::env(BITVGG_RTL)]
    }
    file dirname $::scripts
}

# Returns the folder of generated files. `engine` is a folder from `bitvgg rtl`, or the name of a size.
proc open_engine {engine} {
    if {[file isfile [file join $engine bitvgg.core]]} {
        source [file join $engine vivado board.tcl]
        return [lindex [glob -types d -directory [file join [file normalize $engine] generated] *] 0]
    }
    set known [lsort [glob -nocomplain -tails -types d -directory [file join [rtl_folder] generated] *]]
    if {[string tolower $engine] ni $known} {
        error "unknown configuration \"$engine\"; choose from [join $known {, }], or give a folder from `bitvgg rtl`"
    }
    set board [file join [rtl_folder] vivado board.tcl]
    if {![file isfile $board]} {
        set board [file join $::scripts board.tcl]
    }
    source $board
    file join [rtl_folder] generated [string tolower $engine]
}

proc add_rtl {generated} {
    foreach folder [list [file dirname [file dirname $generated]] $generated] {
        add_files -norecurse [lsort [glob -directory $folder *.v]]
    }
    # A module reference finds a header only if the project lists it.
    add_files -norecurse [list [file join $generated bitvgg_defs.vh]]
    set_property file_type {Verilog Header} [get_files bitvgg_defs.vh]
    set_property include_dirs [list $generated] [current_fileset]
    update_compile_order -fileset sources_1
}
