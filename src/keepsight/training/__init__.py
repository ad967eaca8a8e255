"""Training, which is the only part that imports PyTorch."""
