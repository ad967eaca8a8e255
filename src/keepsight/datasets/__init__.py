"""Finding and loading the sequences of data sets."""
