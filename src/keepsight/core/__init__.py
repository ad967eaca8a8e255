"""Geometry, maths and model files that every method shares."""
