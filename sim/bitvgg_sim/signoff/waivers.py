"""Everything that a gate excuses, each with its reason. None depends on a line number."""

# (file, the line's text): why no run counts it.
WAIVED_LINES: dict[tuple[str, str], str] = {
    (
        "bitvgg_run_control.v",
        "initial for (entry = 0; entry < `PROFILE_ENTRIES; entry = entry + 1) profile[entry] = 0;",
    ): "It runs in every simulation, but at power-up, before the counts start.",
}

# A mutant's name: why no test can tell it from the original.
EQUIVALENT_MUTANTS: dict[str, str] = {
    "4dfe7df6": "On a tie the pool keeps one of two equal codes.",
    "5b01a8a6": "A value equal to the bottom code is clamped to itself.",
    "05cb410f": "In reset the loader writes a bank. No run reads what it has not written itself.",
    "9310290e": "BUSY falls in the first cycle after a reset, before a register can be read.",
    "d18738b7": "The wait ends a cycle after a reset, long before an instruction arrives.",
    "7212ae15": "A tap in a row of padding is padded again by its column, as the proof of locate shows.",
    "d9cad28f": "The table's index is at most 63 + 31.",
    "20c2d88e": "The table's index is at most 63 + 31.",
    "d07a9978": "BUSY is bit 0, so the shift is by nothing.",
    "970db199": "It acts at the eighth shift, and the target has seven.",
    "8b5342a0": "The table's index is at most 63 + 31.",
    "59bb009f": "A burst's length means nothing while ARVALID is low.",
    "36248a1e": "Only the end of the lowest wall is read.",
    "d0a28d9f": "Binary weights hold no zero.",
    "a933a322": "Only the span's start is used, which the kernel's length does not move.",
    "edff62d7": "Both lists have three entries.",
}
