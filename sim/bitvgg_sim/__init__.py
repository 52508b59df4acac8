"""Simulation and synthesis of the RTL."""
