"""`kcf` and `dcf`."""
