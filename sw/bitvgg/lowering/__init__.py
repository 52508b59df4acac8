"""From a quantized graph to the golden model's layers. It knows no framework.

A front end parses its source, calls a function of `operations` for each node, and says how the source rounds
with one of `rounding`. The `Builder` gathers the layers, and every reason to refuse.
"""
