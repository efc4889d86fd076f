"""Slide readers, the pyramid, the tissue mask and the synthetic slide."""
