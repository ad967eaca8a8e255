"""Tracking a whole video."""
