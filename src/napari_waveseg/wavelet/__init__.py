"""Projection to one channel, the Haar transform and the fusion rules."""
