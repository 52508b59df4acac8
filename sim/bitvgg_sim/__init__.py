"""Simulates the RTL, and judges it against the golden model."""
