"""Everything that a gate excuses, each with its reason. None depends on a line number."""

# (file, the line's text): why no run counts it.
WAIVED_LINES: dict[tuple[str, str], str] = {
    (
        "bitvgg_run_control.v",
        "initial for (entry = 0; entry < `PROFILE_ENTRIES; entry = entry + 1) profile[entry] = 0;",
    ): "It runs in every simulation, but at power-up, before the counts start.",
}

# A mutant's name, or a pattern for the descriptions of several: why no test can tell it from the original.
EQUIVALENT_MUTANTS: dict[str, str] = {
    "4dfe7df6": "On a tie the pool keeps one of two equal codes.",
    "3aea0b5f": "A value equal to the bottom code is clamped to itself.",
    "05cb410f": "In reset the loader writes a bank. No run reads what it has not written itself.",
    "3ce72e36|e0485b9f": "The input has one table, so no bit of a table's number reaches its RAM.",
    "9310290e": "BUSY falls in the first cycle after a reset, before a register can be read.",
    "d18738b7": "The wait ends a cycle after a reset, long before an instruction arrives.",
    r"bitvgg_locate\.v, literal\[(9[5-9]|1\d\d)\]": "The table's index is at most 63 + 31.",
    "d07a9978": "BUSY is bit 0, so the shift is by nothing.",
    "7979b9e9": "Every COMPUTE then starts one slot further round the same ring of slots.",
    "59bb009f": "A burst's length means nothing while ARVALID is low.",
    "36248a1e": "Only the end of the lowest wall is read.",
    "6715c7da|68c6cd48": "Binary weights hold no zero.",
    "«True → False» in strict=True": "It only checks that lengths are equal, and they are.",
    "779c53d4": "A requantizer has both a pivot and a drop, or neither.",
    "b3f9c692": "That gives the lowest set bit's negative, which has the same length.",
    "b4878746": "Only the first four entries are read.",
}
