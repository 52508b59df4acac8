"""Synthetic scenes with known boxes."""
