"""The sign-off checks: `python -m bitvgg_sim.verification --help`. docs/verification.md describes them."""
