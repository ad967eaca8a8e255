"""From labelled pictures and videos to batches of training pairs."""
