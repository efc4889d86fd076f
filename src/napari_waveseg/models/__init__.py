"""Recipes, networks, the model file and the runtimes."""
