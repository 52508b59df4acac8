"""The `c-sim` back end: the C runtime in a process of its own, on the Verilated RTL."""
