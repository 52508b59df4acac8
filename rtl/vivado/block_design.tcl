# The overlay's block design: the Zynq's GP0 port drives the engine's registers, and the engine reaches DDR
# through HP0. Everything runs on FCLK0, whose period is `period_ns`.

proc add_ip {name vlnv {settings {}}} {
    set cell [create_bd_cell -type ip -vlnv xilinx.com:ip:$vlnv $name]
    configure $cell $settings
    return $cell
}

proc configure {cell settings} {
    set properties {}
    foreach {name value} $settings {
        lappend properties CONFIG.$name $value
    }
    if {[llength $properties]} {
        set_property -dict $properties $cell
    }
}

proc connect_bus {master slave} {
    connect_bd_intf_net [get_bd_intf_pins $master] [get_bd_intf_pins $slave]
}

proc connect_signal {source args} {
    foreach sink $args {
        connect_bd_net [get_bd_pins $source] [get_bd_pins $sink]
    }
}

proc add_processor {period_ns} {
    # The board sets up its processor and DDR when it boots. These settings only describe them.
    set ps [add_ip ps processing_system7:5.5 {
        PCW_CRYSTAL_PERIPHERAL_FREQMHZ 50
        PCW_APU_PERIPHERAL_FREQMHZ 650
        PCW_PRESET_BANK0_VOLTAGE {LVCMOS 3.3V}
        PCW_PRESET_BANK1_VOLTAGE {LVCMOS 1.8V}
        PCW_UIPARAM_DDR_PARTNO {MT41J256M16 RE-125}
        PCW_UIPARAM_DDR_BUS_WIDTH {16 Bit}
        PCW_UIPARAM_DDR_FREQ_MHZ 525
        PCW_USE_M_AXI_GP0 1
        PCW_USE_S_AXI_HP0 1
        PCW_S_AXI_HP0_DATA_WIDTH 64
        PCW_EN_CLK0_PORT 1
        PCW_EN_RST0_PORT 1
        PCW_FCLK0_PERIPHERAL_CLKSRC {IO PLL}
    }]

    # pynq copies only FCLK0's divisors, onto the 1,000 MHz IO PLL that the board boots with. Left to itself,
    # Vivado would pick another PLL frequency, and the board would run at a clock that was never timed.
    set mhz [expr {1000.0 / $period_ns}]
    configure $ps [list PCW_FPGA0_PERIPHERAL_FREQMHZ [format %.6f $mhz]]
    configure $ps [list \
        PCW_OVERRIDE_BASIC_CLOCK 1 \
        PCW_ARMPLL_CTRL_FBDIV 26 \
        PCW_DDRPLL_CTRL_FBDIV 21 \
        PCW_IOPLL_CTRL_FBDIV 20 \
        PCW_PCAP_PERIPHERAL_DIVISOR0 5 \
        PCW_FCLK0_PERIPHERAL_DIVISOR0 $period_ns \
        PCW_FCLK0_PERIPHERAL_DIVISOR1 1]

    foreach {port vlnv} {DDR interface:ddrx_rtl:1.0 FIXED_IO display_processing_system7:fixedio_rtl:1.0} {
        create_bd_intf_port -mode Master -vlnv xilinx.com:$vlnv $port
        connect_bd_intf_net [get_bd_intf_ports $port] [get_bd_intf_pins ps/$port]
    }
}

proc check_board_clock {period_ns} {
    set ps [get_bd_cells ps]
    set first [get_property CONFIG.PCW_FCLK0_PERIPHERAL_DIVISOR0 $ps]
    set second [get_property CONFIG.PCW_FCLK0_PERIPHERAL_DIVISOR1 $ps]
    set timed_mhz [get_property CONFIG.PCW_ACT_FPGA0_PERIPHERAL_FREQMHZ $ps]
    if {$first * $second != $period_ns || abs($timed_mhz * $period_ns - 1000) > 0.1} {
        error "Vivado made FCLK0 $timed_mhz MHz with divisors $first and $second,\
            not the board's 1000 MHz divided by $period_ns"
    }
}

proc create_overlay_design {name period_ns} {
    create_bd_design $name
    add_processor $period_ns
    set engine [create_bd_cell -type module -reference bitvgg_top engine]
    configure $engine [list CLOCK_KHZ [expr {round(1e6 / $period_ns)}]]
    add_ip fabric_reset proc_sys_reset:5.0

    # The Zynq's ports are AXI3, so each interconnect is a protocol converter and a register slice.
    add_ip control_bus axi_interconnect:2.1 {NUM_SI 1 NUM_MI 1 M00_HAS_REGSLICE 1}
    add_ip memory_bus axi_interconnect:2.1 {NUM_SI 1 NUM_MI 1 S00_HAS_REGSLICE 1}
    connect_bus ps/M_AXI_GP0 control_bus/S00_AXI
    connect_bus control_bus/M00_AXI engine/s_axi
    connect_bus engine/m_axi memory_bus/S00_AXI
    connect_bus memory_bus/M00_AXI ps/S_AXI_HP0

    connect_signal ps/FCLK_CLK0 ps/M_AXI_GP0_ACLK ps/S_AXI_HP0_ACLK fabric_reset/slowest_sync_clk engine/aclk
    connect_signal ps/FCLK_RESET0_N fabric_reset/ext_reset_in
    connect_signal fabric_reset/peripheral_aresetn engine/aresetn
    foreach bus {control_bus memory_bus} {
        connect_signal ps/FCLK_CLK0 $bus/ACLK $bus/S00_ACLK $bus/M00_ACLK
        connect_signal fabric_reset/interconnect_aresetn $bus/ARESETN
        connect_signal fabric_reset/peripheral_aresetn $bus/S00_ARESETN $bus/M00_ARESETN
    }

    assign_bd_address -offset 0x40000000 -range 0x00001000 \
        -target_address_space [get_bd_addr_spaces ps/Data] [get_bd_addr_segs engine/s_axi/reg0] -force
    assign_bd_address -offset 0x00000000 -range 0x20000000 \
        -target_address_space [get_bd_addr_spaces engine/m_axi] \
        [get_bd_addr_segs ps/S_AXI_HP0/HP0_DDR_LOWOCM] -force

    validate_bd_design
    check_board_clock $period_ns
    save_bd_design
}
