"""The Verilog sources, as package data."""
