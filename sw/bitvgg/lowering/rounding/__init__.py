"""The ways in which sources round a sum to a code. Each takes the source's own function, and fits to it."""
