"""The simulated back ends, and the buses and DDR that they give the driver."""
