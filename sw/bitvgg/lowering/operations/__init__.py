"""What a node of any source can do, as functions from tensors to a tensor.

One with a window takes and gives its tensor as (channels, rows, columns), or as (channels, length).
"""
