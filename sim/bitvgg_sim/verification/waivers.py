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
    "57f371f7": "On a tie the pool keeps one of two equal codes.",
    "f48ab677": "The pool ignores its best code so far at a quad's first corner, which is where it starts.",
    "7225d873": "The constant feeds only pins of empty counter inputs, whose outputs nothing reads.",
    "4422b05f": "The flag is set only if the stage stalls, and every ready and valid after it is tied to 1.",
    "9310290e": "BUSY clears in the first cycle after reset, before any register access can reach it.",
    "d18738b7": "The wait has run out by the second cycle after reset, the first in which the walker can go.",
    "d07a9978": "BUSY is bit 0, and a shift by 0 is the same in both directions.",
    "05cb410f": "The stray write lands between runs, and a run reads no map word that it has not written.",
    "24773780": "These weights belong to taps that the engine masks to zero.",
    "03fe015a": "Only the size of that box is used.",
}
