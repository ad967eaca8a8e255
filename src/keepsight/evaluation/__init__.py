"""Scoring trackers on data sets."""
