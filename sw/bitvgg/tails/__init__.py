"""The host's part of a model: from what `predict` gives to the source network's own outputs."""

from .applying import final_names, final_outputs, run_tail, tail_lines, tail_note, tail_operators

__all__ = ["final_names", "final_outputs", "run_tail", "tail_lines", "tail_note", "tail_operators"]
