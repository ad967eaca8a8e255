"""The local page for labelling a video, and its server."""
