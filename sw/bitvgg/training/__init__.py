"""Training of binarized VGG networks in PyTorch, and their export to integers."""
