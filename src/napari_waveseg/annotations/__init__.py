"""Regions, tracing, edits and annotation file formats."""
