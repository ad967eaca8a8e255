"""`siamfc` and `cfnet`."""
