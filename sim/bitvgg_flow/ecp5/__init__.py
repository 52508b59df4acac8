"""The engine in a LiteX system on a Lattice ECP5, built with open tools alone."""
