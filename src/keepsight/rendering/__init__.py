"""Drawing tracks on frames."""
