"""The way from an integer model back to PyTorch: any graph of the golden operators, layer for layer."""
