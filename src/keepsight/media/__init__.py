"""Video in, video out and track files."""
