"""Random graphs and requantizers, for benches and sign-off to run."""
