"""Runs a model over a slide's tissue."""
