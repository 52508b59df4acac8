"""The engine as the hardware build, the compiler and the runtime all see it. Each fact is defined once."""
