# Written by `bitvgg rtl` from a board's TOML file. Edit that file, not this one.
set ::board(name) "PYNQ-Z2"
set ::board(part) "xc7z020clg400-1"
set ::board(processor) "zynq-7000"
set ::board(control_port) "M_AXI_GP0"
set ::board(control_address) 1073741824
set ::board(memory_port) "S_AXI_HP0"
set ::board(low_ddr_mib) 512
set ::board(pll_mhz) 1000
set ::board(clock_mhz) 100
set ::board(high_ddr_mib) 0
set ::board(preset) ""
set ::board(settings) [list \
    PCW_CRYSTAL_PERIPHERAL_FREQMHZ "50" \
    PCW_APU_PERIPHERAL_FREQMHZ "650" \
    PCW_PRESET_BANK0_VOLTAGE "LVCMOS 3.3V" \
    PCW_PRESET_BANK1_VOLTAGE "LVCMOS 1.8V" \
    PCW_UIPARAM_DDR_PARTNO "MT41J256M16 RE-125" \
    PCW_UIPARAM_DDR_BUS_WIDTH "16 Bit" \
    PCW_UIPARAM_DDR_FREQ_MHZ "525" \
    PCW_OVERRIDE_BASIC_CLOCK "1" \
    PCW_ARMPLL_CTRL_FBDIV "26" \
    PCW_DDRPLL_CTRL_FBDIV "21" \
    PCW_IOPLL_CTRL_FBDIV "20" \
    PCW_PCAP_PERIPHERAL_DIVISOR0 "5"]
