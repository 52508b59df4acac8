"""The engine: its parameters, instruction set and registers, and the DSLX of its cores."""
