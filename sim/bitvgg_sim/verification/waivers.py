"""Everything that a gate excuses, each with its reason. None depends on a line number."""

# (file, the line's text): why no run can reach it.
UNREACHABLE_LINES: dict[tuple[str, str], str] = {}

# A mutant's name: why no test can tell it from the original.
EQUIVALENT_MUTANTS: dict[str, str] = {}
