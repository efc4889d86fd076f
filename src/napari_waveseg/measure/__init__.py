"""Scores, measurements, line profiles and the weight search."""
