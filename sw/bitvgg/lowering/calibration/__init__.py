"""Lowering a source that computes in floats. Samples run through each layer as it is made, and set its scale.

A map is rounded only where a layer needs codes, so normalisation and ReLU fold as they do for any source.
"""
