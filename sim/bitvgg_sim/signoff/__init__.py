"""The sign-off checks: `python -m bitvgg_sim.signoff --help`. docs/verification.md describes them."""
