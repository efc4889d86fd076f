"""Lazy napari layers for the slide and its results."""
