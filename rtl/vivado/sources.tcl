# Finds an engine's Verilog, and reads its board's file into the array `board`.

# The same files as bitvgg_flow.design gives the simulators.
proc rtl_folder {} {
    if {[info exists ::env(BITVGG_RTL)] && $::env(BITVGG_RTL) ne ""} {
        return [file normalize $::env(BITVGG_RTL)]
    }
    file dirname $::scripts
}

# Returns the folder of generated files. `engine` is a folder from `bitvgg rtl`, or the name of a size.
proc open_engine {engine} {
    if {[file isfile [file join $engine board.toml]]} {
        read_board [file join $engine board.toml]
        return [lindex [glob -types d -directory [file join [file normalize $engine] generated] *] 0]
    }
    set known [lsort [glob -nocomplain -tails -types d -directory [file join [rtl_folder] generated] *]]
    if {[string tolower $engine] ni $known} {
        error "unknown configuration \"$engine\"; choose from [join $known {, }], or give a folder from `bitvgg rtl`"
    }
    set board [file join [rtl_folder] board.toml]
    if {![file isfile $board]} {
        set board [file join $::scripts .. .. hls bitvgg_target boards pynq-z2.toml]
    }
    read_board $board
    file join [rtl_folder] generated [string tolower $engine]
}

# This is no TOML parser. It takes one plain value a line, as the shipped files and `bitvgg rtl` have them.
proc read_board {path} {
    array set ::board {preset "" high_ddr_mib 0 settings {}}
    set file [open $path]
    set lines [split [read $file] \n]
    close $file
    set table ""
    foreach line $lines {
        if {[regexp {^\s*(#.*)?$} $line] || [regexp {^\[(\w+)\]$} $line -> table]} continue
        if {![regexp {^(\w+) = (?:"([^"\\]*)"|([\w.]+))$} $line -> key text number]} {
            error "$path has a line that `bitvgg rtl --board` would not write: $line"
        }
        set value $text[string map {_ ""} $number]
        if {$table eq "settings"} {
            lappend ::board(settings) $key $value
        } elseif {$table eq ""} {
            set ::board($key) $value
        }
    }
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
